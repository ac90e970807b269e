"""Whether a corpus suits a method, by rules in small YAML profiles. It knows no particular corpus."""
