from importlib.util import find_spec

# These tests cannot even be collected without the extra. With it, the marker decides.
collect_ignore_glob = [] if find_spec("metaworld") else ["test_*.py"]
