import json
import sys

from openpi.training import data_loader
from torch.utils.data import DataLoader

if __name__ == "__main__":
    dataset = data_loader.create_torch_dataset(sys.argv[1], 8)
    [batch] = DataLoader(dataset, sampler=[9], num_workers=1, multiprocessing_context="spawn")
    print(json.dumps({"frames": len(dataset), "chunk": batch["action"][0].tolist()}))
