"""BEHAVIOR-1K: goals, the Q score, result files, and the composition study."""
