"""The datasets that are exported: opening them, and choosing their episodes."""
