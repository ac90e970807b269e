"""Blind evaluation on a real robot: plan the trials, record their scores, and unblind them."""
