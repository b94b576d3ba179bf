"""Features that give the label away."""

import numpy as np

from belated.data.problems import Problem
from belated.data.words import name_key
from belated.stream.reading import Scan

LEAST_OF_EACH_CLASS = 20
# With fewer items than this for each distinct value, the values could sort the classes by chance.
_ITEMS_PER_VALUE = 10
_GLANCE = 256


def refuse_leaks(scan: Scan) -> None:
    """Record a problem for each feature that gives the label away, unless the user keeps it."""
    history = scan.sound_history()
    keep = set(map(name_key, scan.reader.options.keep))
    had_event = ~np.isnan(history.event_time)
    classes = np.flatnonzero(had_event), np.flatnonzero(~had_event)
    if min(map(len, classes)) < LEAST_OF_EACH_CLASS:
        return
    glance = [history.features.values[rows[:_GLANCE]] for rows in classes]
    for column, (name, is_text) in enumerate(zip(*history.features.spec, strict=True)):
        if name_key(name) in keep or _are_plainly_mixed(glance[0][:, column], glance[1][:, column], is_text):
            continue
        values = history.features.values[:, column]
        if how := _separation(values[classes[0]], values[classes[1]], is_text):
            fault = f"The feature {name!r} gives the label away: {how} tells the items with an event from the rest."
            cure = f"It was probably filled in later. Drop it with --ignore {name!r}, or keep it with --keep {name!r}."
            scan.reader.problems.append(Problem(fault, cure, name))


def _are_plainly_mixed(one: np.ndarray, other: np.ndarray, is_text: bool) -> bool:
    """Whether a glance clears a feature, by a shared value or by overlapping ranges of a continuous one."""
    one, other = np.unique(one[~np.isnan(one)]), np.unique(other[~np.isnan(other)])
    is_continuous = not is_text and min(len(one), len(other)) > _GLANCE / 2
    return bool(np.isin(one, other).any() or (is_continuous and one[0] < other[-1] and other[0] < one[-1]))


def _separation(one: np.ndarray, other: np.ndarray, is_text: bool) -> str | None:
    """How a feature's values in two classes tell them apart, if they do."""
    empty = np.isnan(one), np.isnan(other)
    if empty[0].any() and empty[1].any():
        return None
    if empty[0].all() or empty[1].all():
        return "whether it is empty"
    one, other = one[~empty[0]], other[~empty[1]]
    if not is_text and (one.max() < other.min() or other.max() < one.min()):
        return "its value"
    values = np.unique(one), np.unique(other)
    sizes = len(values[0]), len(values[1])
    are_few = min(sizes) == 1 or (sizes[0] * _ITEMS_PER_VALUE <= len(one) and sizes[1] * _ITEMS_PER_VALUE <= len(other))
    return "its value" if are_few and not np.isin(*values).any() else None
