"""The columns of files in format version 1, which recorded only whether each was text."""

from dataclasses import replace

import numpy as np

from belated.data.options import Options
from belated.data.schema import Column, Kind


def released_column(name: str, is_text: bool, known_values: np.ndarray, options: Options) -> Column:
    """A column of a file of format version 1, from the numbers or the categories' codes that the file holds."""
    values = known_values[~np.isnan(known_values)]
    if is_text:
        return replace(Column.named(name, options, Kind.TEXT), released_codes=frozenset(np.unique(values).tolist()))
    return Column.named(name, options, Kind.YES_NO if np.isin(values, (0, 1)).all() else Kind.NUMBER)
