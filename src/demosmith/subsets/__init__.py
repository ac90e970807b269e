"""Choose part of a corpus."""
