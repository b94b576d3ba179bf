"""Rows that belong together, such as one patient's visits."""

import numpy as np

from belated.data.raw import RawColumn
from belated.data.words import CODED_GAPS, word_key
from belated.tabular.twins import numbered


def number_groups(raw: RawColumn) -> np.ndarray:
    """A number for each row, shared by those with the same label. A row with a gap is a group of its own."""
    numbers: dict[str, int] = {}

    def number_of(cell: object) -> int:
        key = word_key(cell)
        return -1 if key in CODED_GAPS else numbers.setdefault(key, len(numbers))

    groups = raw.cells.map(number_of, int)
    return numbered(np.where(groups < 0, -1 - np.arange(len(groups)), groups))
