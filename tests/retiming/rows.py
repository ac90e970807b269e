"""Read an export without demosmith."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import demosmith


def episodes_of(root):
    """For each episode, its columns as (N, D) arrays."""
    table = pa.concat_tables(pq.read_table(path) for path in sorted(root.glob("data/*/*.parquet")))
    columns = {key: np.array(table[key].to_pylist()).reshape(len(table), -1) for key in table.column_names}
    numbers = columns["episode_index"][:, 0]
    return [{key: values[numbers == number] for key, values in columns.items()} for number in np.unique(numbers)]


def retimed(source, **options):
    plan = demosmith.debias(source, source.with_name(f"{source.name} plan"), **options).plan
    return episodes_of(demosmith.export(source, source.with_name(f"{source.name} retimed"), plan=plan).out)


def resampled(source, fps, **options):
    return episodes_of(demosmith.export(source, source.with_name(f"{source.name} at {fps}"), fps=fps, **options).out)
