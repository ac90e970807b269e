"""Serve debiased samples to the trainers that people use."""
