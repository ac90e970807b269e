"""Textbook numerics on NumPy alone. SciPy and scikit-learn would add 200 MB, and half a second to every process."""
