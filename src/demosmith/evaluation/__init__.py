"""Confidence intervals, significance tests, scaling laws and blind trials."""
