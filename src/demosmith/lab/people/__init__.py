"""Does debiasing help on people's demonstrations? Their simulators, the experiments, and what they add up to."""
