"""The program, with shards so small that a small dataset has many."""

from importlib import import_module

SIZES = {
    "corpus.survey.FRAMES_PER_SHARD": 300,
    "pace.episodes.FRAMES_PER_SHARD": 200,
    "pace.rate_model.training.FRAMES_PER_SHARD": 500,
    "pace.rate_model.image_features.FRAMES_PER_SHARD": 300,
    "auditing.pipeline.FILMED_FRAMES_PER_SHARD": 150,
    "exporting.pipeline.FILMED_FRAMES_PER_SHARD": 150,
    "api.stats.VALUES_PER_SHARD": 3000,
}


def shrink_shards(setattr=setattr):
    for name, size in SIZES.items():
        module, _, constant = name.rpartition(".")
        setattr(import_module(f"demosmith.{module}"), constant, size)


if __name__ == "__main__":
    from demosmith.cli.main import main

    shrink_shards()
    main()
