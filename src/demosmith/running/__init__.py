"""Running work shard by shard: inline, in a pool of processes or on Dask, with checkpoints and progress."""
