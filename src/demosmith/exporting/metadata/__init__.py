"""Tasks, splits, annotations and side files, renumbered and retimed with their episodes."""
