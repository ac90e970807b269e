"""The paper's other experiments, and one on rendering. Each study is a module with `SEEDS` and a function `study`."""
