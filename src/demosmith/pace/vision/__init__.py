"""Frozen image features for the rate model."""
