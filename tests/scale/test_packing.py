import pickle
from dataclasses import asdict, dataclass

import numpy as np
import pytest

from demosmith.running.packing import Packed


@dataclass(frozen=True)
class Record:
    name: str
    values: np.ndarray
    inner: "Record | None" = None


@pytest.mark.parametrize(
    "arrays",
    [
        [],
        [np.arange(3.0), np.zeros(0), np.ones(5)],
        [np.arange(3, dtype="f4"), np.arange(2, dtype="i2")],
        [np.ones((2, 3)), np.ones((2, 4))],
        [np.array(1.0), np.ones(1)],
    ],
)
@pytest.mark.parametrize("nested_from", [0, 1, 9])
def test_records_come_back_as_they_were(arrays, nested_from):
    records = [Record(str(at), own, Record("", -own) if at >= nested_from else None) for at, own in enumerate(arrays)]
    copies = pickle.loads(pickle.dumps(Packed(records)))
    np.testing.assert_equal(list(map(asdict, copies)), list(map(asdict, records)))
    assert [(own.values.dtype, own.values.shape) for own in copies] == [(own.dtype, own.shape) for own in arrays]
