"""The order of a stream's parts, which settles that of items with the same time."""

from itertools import pairwise

import numpy as np

from belated.data.options import Options
from belated.data.raw import RawColumn, RawTable
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.times import read_times
from belated.data.words import name_key
from belated.io.parts import Part

# So many of a part's times, from its first row to its last, show which stretch of the history it holds.
_SAMPLE = 200


def in_stream_order(parts: list[Part], time_names: tuple[str, ...], options: Options) -> list[Part]:
    """Parts that each hold their own stretch of time go by that, whatever their names. Others stay as they are."""
    key = next((key for key in map(name_key, time_names) if key in parts[0].columns), None)
    if key is None or len(parts) == 1:
        return parts
    times = _sampled_times(parts, key, options)
    if not all(map(len, times)):
        return parts
    steps = np.concatenate([np.diff(each) for each in times])
    is_newest_first = (steps < 0).any() and (steps <= 0).all()
    if is_newest_first or (not steps.any() and _follow_one_another([-each for each in times])):
        times = [-each for each in times]
    order = sorted(range(len(parts)), key=lambda place: (times[place].min(), times[place].max()))
    return [parts[place] for place in order] if _follow_one_another([times[place] for place in order]) else parts


def _follow_one_another(times: list[np.ndarray]) -> bool:
    return all(earlier.max() <= later.min() for earlier, later in pairwise(times))


def _sampled_times(parts: list[Part], key: str, options: Options) -> list[np.ndarray]:
    """For each part, those that can be read. The faults of the rest are for the reading of the whole to find."""
    samples = [_sampled_cells(part, key) for part in parts]
    cells = [cell for sample in samples for cell in sample]
    raw = RawColumn.of(key, cells)
    reader = Reader(RawTable([raw], np.arange(len(cells))), options, Schema())
    seconds = read_times(reader, raw, Column.named(key, options, Kind.TIME)).seconds
    by_part = np.split(seconds, np.cumsum([len(sample) for sample in samples])[:-1])
    return [each[~np.isnan(each)] for each in by_part]


def _sampled_cells(part: Part, key: str) -> list[object]:
    column = part.columns[key]
    rows = np.linspace(0, part.n_rows - 1, min(part.n_rows, _SAMPLE)).round().astype(int)
    stored = part.shelf[column.place]
    if column.dtype is None:
        return [stored.values[place] for place in stored.places[rows]]
    return stored[rows].tolist()
