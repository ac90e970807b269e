"""Intervals and tests, as pure functions. Every figure that demosmith gives an interval uses these."""
