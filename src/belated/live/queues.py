"""Single items that came together, taken in one step of the engine. Each gets what it would have got alone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from belated.data.ids import as_id
from belated.errors import InputError
from belated.live.intake import Intake
from belated.live.pauses import GuardedRun

# An item's id, features and time, as `Monitor.observe` takes them.
Given = tuple[Any, Mapping[str, Any], Any]


class Queue(NamedTuple):
    """New items that have been read, in the order in which they came."""

    ids: list[str]
    values: np.ndarray
    time: np.ndarray


def read_usual(guarded: GuardedRun, intake: Intake, items: Iterable[Given]) -> Queue:
    """The items up to the first that needs care: one that is bad, is a repeat, has news, or changes schema or clock."""
    run = guarded.run
    clock = run.schedule.clock
    rows: dict[str, Sequence[float]] = {}
    times = []
    for given_id, features, at in () if guarded.checkpoints else items:
        try:
            id = as_id(given_id)
            schema, row, time = intake.one_item(features, at)
        except InputError:
            break
        is_known = id in rows or id in run.ledger.items or id in run.ledger.early
        if is_known or schema is not run.schema or time - clock > guarded.least_jump:
            break
        rows[id] = row
        times.append(time)
        clock = max(clock, time)
    return Queue(list(rows), np.array(list(rows.values()), float), np.array(times, float))
