"""Users' files: the tables and YAML that they write, and outputs that appear whole or not at all."""
