"""One list of tasks for all sources, and the columns that count in it."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from demosmith.corpus.columns import column_like, column_values


class TaskList:
    def __init__(self, texts: Iterable[str]) -> None:
        self._numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        self.texts = list(self._numbers)

    def renumbered(self, rows: pa.Table, source: Mapping[int, str]) -> pa.Table:
        """`task_index`, and GR00T's `annotation.*` columns, which count in the same list."""
        for place, key in enumerate(rows.column_names):
            if key == "task_index" or key.startswith("annotation."):
                values = column_values(rows[key])
                used, inverse = np.unique(values, return_inverse=True)
                if values.dtype.kind in "iu" and all(number in source for number in used.tolist()):
                    numbers = np.array([self._number(source[number]) for number in used.tolist()])
                    rows = rows.set_column(place, key, column_like(numbers[inverse].reshape(values.shape), rows[key]))
                elif key == "task_index":
                    raise ValueError(f"its task_index has {used.tolist()}, and the list of tasks lacks one of them")
        return rows

    def _number(self, text: str) -> int:
        if text not in self._numbers:
            self._numbers[text] = len(self.texts)
            self.texts.append(text)
        return self._numbers[text]
