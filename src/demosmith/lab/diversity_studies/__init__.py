"""The paper's other experiments, and an untested idea. Each module has `groups` of cells, and a `report` on them."""
