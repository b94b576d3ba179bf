"""Features that give the label away, as one that is filled in after the event does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY
from belated.data.options import Options
from belated.data.problems import Problem
from belated.data.schema import Kind, Schema
from belated.data.words import name_key
from belated.evaluation.judge import LEAST_OF_EACH_CLASS
from belated.evaluation.metrics import CHANCE_AUC, auc
from belated.stream.history import History
from belated.stream.reading import Scan
from belated.stream.strays import end_of_data

# A feature that alone reaches this AUC is refused.
LEAK_AUC = 0.97
# So many items of each class measure an AUC near that to about 0.002.
_SAMPLE = 2_000
_BINS = 32


class Strength(NamedTuple):
    """The AUC that one feature reaches alone, and what about it tells."""

    name: str
    auc: float
    how: str

    def as_fault(self) -> str:
        return f"The feature {self.name!r} gives the label away: {self.how} alone has an AUC of {self.auc:.3f}."


def refuse_leaks(scan: Scan, horizon: float, history: History | None = None) -> None:
    """Record a problem for each feature that nearly gives either label away, unless the user keeps it.

    Args:
        history: The scan's sound rows, if it has events that the scan lacks.
    """
    history = scan.sound_history() if history is None else history
    if len(history.time) == 0:
        return
    options = scan.reader.options
    deadline = history.time + horizon
    has_ended = deadline <= end_of_data(history.time, history.event_time)
    has_event = ~np.isnan(history.event_time)
    is_soon = history.event_time <= deadline
    # A young item may yet have its event, so it is no sure negative for either label.
    labels = [(has_event, has_event | has_ended), (is_soon, has_ended), (has_event, np.ones(len(deadline), bool))]
    refused = set(map(name_key, options.keep))
    for truth, is_known in labels:
        for strength in strengths(history, scan.schema, truth, is_known):
            if strength.auc >= LEAK_AUC and name_key(strength.name) not in refused:
                refused.add(name_key(strength.name))
                scan.reader.problems.append(_leak(strength, options))


def _leak(strength: Strength, options: Options) -> Problem:
    name = strength.name
    cure = (
        f"It was probably filled in later. Drop it with {options.spell('ignore', name)}, or, if it is truly known "
        f"when an item arrives, keep it with {options.spell('keep', name)}."
    )
    return Problem(strength.as_fault(), cure, name)


def strengths(history: History, schema: Schema, truth: np.ndarray, is_known: np.ndarray) -> Iterator[Strength]:
    """Each feature's strength, on a sample of the items whose label is known; none if a class is too small.

    What a value says is learnt on the earlier half and tried on the later, and the other way round. So neither a
    trend, nor an id whose items share their fate, passes for knowledge.
    """
    random = np.random.default_rng(0)
    classes = np.flatnonzero(truth & is_known), np.flatnonzero(~truth & is_known)
    if min(map(len, classes)) < LEAST_OF_EACH_CLASS:
        return
    rows = np.concatenate([random.choice(each, min(len(each), _SAMPLE), replace=False) for each in classes])
    sample = history.select(rows)
    truth = truth[rows]
    is_late = sample.time > np.median(sample.time[truth])
    if not 0 < is_late[truth].mean() < 1:  # the events share one time
        is_late = random.random(len(rows)) < 0.5
    kinds = {column.name: column.kind for column in schema.features}
    for name, is_text, values in zip(*sample.features.spec, sample.features.values.T, strict=True):
        found = [
            *strength_of_gaps(name, values, truth),
            Strength(name, held_out_auc(values, is_text, truth, is_late), "its value"),
        ]
        if kinds.get(name) == Kind.TIME:
            ages = np.floor(values - sample.time // DAY)
            found.append(Strength(name, held_out_auc(ages, False, truth, is_late), "its distance from the item's time"))
        yield next((each for each in found if each.auc >= LEAK_AUC), max(found, key=lambda each: each.auc))


def strength_of_gaps(name: str, values: np.ndarray, truth: np.ndarray) -> Iterator[Strength]:
    """The strength of whether a column is empty, if it ever is."""
    if np.isnan(values).any():
        by_gaps = _auc(truth, np.isnan(values) * 1.0)
        yield Strength(name, max(by_gaps, 1 - by_gaps), "whether it is empty")


def held_out_auc(values: np.ndarray, is_text: bool, truth: np.ndarray, is_late: np.ndarray) -> float:
    """One feature's AUC: by its bin's event rate in the other half or, if that is better, by its plain order."""
    is_gap = np.isnan(values)
    distinct, bins = np.unique(values, return_inverse=True)
    if not is_text and len(distinct) > _BINS:
        ranks = np.cumsum(np.bincount(bins)) - np.bincount(bins)
        bins = np.where(is_gap, _BINS, ranks[bins] * _BINS // len(values))
    by_rate = []
    by_order = []
    for is_tried in (is_late, ~is_late):
        rates = _rates(bins, is_gap, truth, ~is_tried)
        by_rate.append(_auc(truth[is_tried], rates[is_tried]))
        by_order.append(CHANCE_AUC if is_text else _auc(truth[is_tried], np.where(is_gap, np.inf, values)[is_tried]))
    return float(max(np.mean(by_rate), np.mean(by_order), 1 - np.mean(by_order)))


def _auc(truth: np.ndarray, score: np.ndarray) -> float:
    """The AUC, which is taken to be that of chance where a class is absent."""
    found = auc(truth, score)
    return CHANCE_AUC if found is None else found


def _rates(bins: np.ndarray, is_gap: np.ndarray, truth: np.ndarray, is_learnt: np.ndarray) -> np.ndarray:
    """Each item's bin's event rate among the learnt items. A new value gets the rate of all the filled ones."""
    is_filled = is_learnt & ~is_gap
    prior = (truth[is_filled].sum() + 0.5) / (is_filled.sum() + 1)
    size = bins.max() + 1
    events = np.bincount(bins[is_learnt], truth[is_learnt], size)
    return ((events + prior) / (np.bincount(bins[is_learnt], minlength=size) + 1))[bins]
