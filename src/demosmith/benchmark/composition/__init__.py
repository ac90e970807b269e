"""The composition study: what the benchmark contains, and what its leaderboard does and does not show."""
