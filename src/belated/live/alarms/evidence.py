"""What alarms are raised from: a copy of bounded size, so that a monitor can go on while it is examined."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from belated.data.features import Features
from belated.evaluation.question import Question
from belated.live.alarms.performance import MOST_SCORED, Scored, judging_ages
from belated.live.alarms.silence import Arrivals
from belated.live.alarms.windows import Layout, Windows
from belated.live.run import Run
from belated.stream.history import History, Outcomes

# Events are timed among at most so many items, which are spread evenly over all that are remembered.
_MOST_ARRIVALS = 250_000


class Evidence(NamedTuple):
    """The newest items and their past; when items and events came; and the latest scores that can be judged."""

    windows: Windows | None
    arrivals: Arrivals
    scored: list[Scored]

    @classmethod
    def of(cls, run: Run, latest: int, question: Question, size: str | None) -> Evidence:
        """About a run's `latest` newest items. The baseline goes by the feature `size`, or finds its own."""
        scored = [_scored(run, age, question, size) for age in judging_ages(question)]
        return cls(_windows(run, latest), _arrivals(run), scored)


def _windows(run: Run, latest: int) -> Windows | None:
    remembered = run.schedule.remembered()
    layout = Layout.of(len(remembered), latest, len(run.schema.features))
    if layout is None:
        return None
    items = remembered.start + layout.rows
    given = run.given_to(items)
    time = _rows(run.schedule.items["stated_time"], items)
    return Windows(layout, run.schema.spec, _rows(run.schedule.features, items), time, given["score"], given["flag"])


def _arrivals(run: Run) -> Arrivals:
    schedule = run.schedule
    remembered = schedule.remembered()
    stride = max(math.ceil(len(remembered) / _MOST_ARRIVALS), 1)
    items = np.arange(remembered.start, remembered.stop, stride)
    outcomes = Outcomes(_rows(schedule.endings, items))
    n_ended = np.count_nonzero(~np.isnan(outcomes.time)) * stride
    # Where most news comes after the clock has passed its date, the latest stretch always looks silent.
    is_reported_late = 2 * schedule.state["late_events"].item() > n_ended
    grace = run.wait if is_reported_late else 0.0
    return Arrivals(_rows(schedule.items["time"], items), outcomes.event_time, schedule.clock, grace, stride)


def _scored(run: Run, age: float, question: Question, size: str | None) -> Scored:
    """The latest items that have reached this age."""
    schedule = run.schedule
    remembered = schedule.remembered()
    times = schedule.items["time"]
    n_grown = bisect_right(remembered, schedule.clock - age, key=lambda item: times[item % len(times)])
    grown = remembered[:n_grown][-MOST_SCORED:]
    items = np.arange(grown.start, grown.stop)
    features = Features(_rows(schedule.features, items), run.schema.spec)
    history = History(features, _rows(times, items), Outcomes(_rows(schedule.endings, items)).event_time)
    return Scored(history, run.given_to(items)["score"].copy(), Question(question.wait, age), size)


def _rows(ring: np.ndarray, items: np.ndarray) -> np.ndarray:
    return ring[items % len(ring)]
