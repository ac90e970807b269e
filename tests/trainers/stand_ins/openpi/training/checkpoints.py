"""Stands in for openpi's module by the three names that the adapter replaces. The stand-in script saves nothing."""

_split_params = _merge_params = restore_state = None
