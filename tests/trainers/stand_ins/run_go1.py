import json
import sys
from pathlib import Path

from go1.lerobot.dataset_lerobot import open_with_statistics

dataset, statistics = open_with_statistics(*map(Path, sys.argv[1:]))
print(
    json.dumps({"chunk": dataset[len(dataset) - 40]["action"].tolist(), "mean": statistics["action"]["mean"].tolist()})
)
