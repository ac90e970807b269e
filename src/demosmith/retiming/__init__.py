"""Clocks, the rule for each kind of value, the plan, and the one place that applies it."""
