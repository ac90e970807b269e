"""Speed and memory, as ratios against a baseline in the same run. Run each with `python -m benchmarks.NAME`."""
