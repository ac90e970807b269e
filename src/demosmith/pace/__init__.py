"""Operators' pace: measuring it, and planning new clocks that remove it."""
