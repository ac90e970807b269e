"""Does debiasing make better policies? The experiments, and what they add up to."""
