"""Live use: score each item now, and learn when its news comes."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from belated.data.features import Features, columns_of
from belated.data.times import Duration, as_duration, as_moment, as_times
from belated.errors import InputError
from belated.evaluation.judge import Evaluation, judge
from belated.learners.base import Model, Offer, require_offer
from belated.live.columns import Columns
from belated.live.ledger import as_id, as_ids
from belated.live.run import Run
from belated.live.saving import load_run, save_run
from belated.stream.history import History, check_times, time_order
from belated.stream.replay import highest
from belated.stream.schedule import DEFAULT_MEMORY

_STATUSES = np.array(["waiting", "presumed", "confirmed"])


class Verdict(NamedTuple):
    score: float
    flag: bool


class Scores(NamedTuple):
    """Arrays in the order of the input. `reasons` is there if it was asked for."""

    score: np.ndarray
    flag: np.ndarray
    reasons: dict[str, np.ndarray] | None = None


class Monitor:
    """A model in service. Fed a history in order, it gives the replay's scores, bit for bit.

    A call that raises `InputError` has changed nothing. Threads may share a monitor.

    Args:
        model: A stream model.
        wait: After this long with no event, an item is presumed negative.
        memory: How many of the latest items are remembered, besides all that still wait.
        features: The features' names. By default, those of the first item.
        text: Features to read as categories although they hold numbers.

    Attributes:
        metadata: Anything that JSON can hold; it is saved with the state.

    >>> import belated
    >>> live = belated.Monitor(belated.Hindsight(), wait="15d")
    >>> live.observe("tx-1", {"amount": 12.5, "country": "NL"}, at="2027-01-01").flag
    False
    >>> live.report("tx-1", at="2027-01-09")
    >>> live.status("tx-1")
    'confirmed'
    """

    def __init__(
        self,
        model: Model,
        wait: Duration = "15d",
        *,
        memory: int = DEFAULT_MEMORY,
        features: Iterable[str] | None = None,
        text: Collection[str] = (),
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"model must be a stream model such as belated.Hindsight(), not {model!r}.")
        self._run = Run(model, as_duration(wait, "wait"), memory, [text] if isinstance(text, str) else list(text))
        self._lock = RLock()
        self.metadata: dict[str, Any] = {}
        if features is not None:
            self._run.adopt(self._run.columns_for(features))

    @property
    def model(self) -> Model:
        return self._run.model

    @property
    def wait(self) -> float:
        """In seconds."""
        return self._run.wait

    @property
    def memory(self) -> int:
        return self._run.ledger.memory

    @property
    def clock(self) -> float:
        """The latest item's time, in Unix seconds; minus infinity before the first."""
        return self._run.schedule.clock

    @property
    def columns(self) -> Columns | None:
        """The features' names and kinds, once they are known."""
        return self._run.columns

    def observe(self, id: Any, features: Mapping[str, Any], at: Any) -> Verdict:
        """Score an item and remember it. An item seen before gets the verdict that it got then."""
        id, at = as_id(id), as_moment(at, "at")
        with self._lock:
            columns, row = self._read_row(features)
            if (item := self._run.find(id)) is not None:
                self._run.require_same([id], np.array([row]), self._run.features_of(np.array([item])))
                self._run.tallies["repeated_items"] += 1
                score, flag = self._run.verdicts_of(item)
                return Verdict(float(score), bool(flag))
            return Verdict(*self._run.take_one(id, columns, row, at))

    def report(self, id: Any, at: Any) -> None:
        """An item had its event. It is learnt before the first item that is later than `at`."""
        id, at = as_id(id), as_moment(at, "at")
        with self._lock:
            self._run.check_event(id, at)
            self._run.take_event(id, at)

    def observe_many(
        self,
        ids: Iterable[Any],
        X: Any,
        at: Any,
        event_time: Any = None,
        *,
        events: tuple[Iterable[Any], Any] = ((), ()),
        explain: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> Scores:
        """`observe` for the rows of a frame or array, taken in time order.

        Args:
            event_time: The events already known for these items, as in `replay`.
            events: Ids and times of events to report along with them: either all is accepted, or nothing.
            explain: Give `reasons` too; a repeated item has NaN there.
        """
        ids, (event_ids, event_times) = as_ids(ids), _as_events(*events)
        with self._lock:
            columns, history = self._read_rows(X, at, event_time, len(ids))
            batch = self._run.check_batch(ids, history, event_ids, event_times, explain)
            score, flag, reasons = self._run.take_batch(columns, batch, progress)
        return Scores(score, flag, None if reasons is None else dict(zip(columns.names, reasons.T, strict=True)))

    def report_many(self, ids: Iterable[Any], at: Any) -> None:
        events = list(zip(*_as_events(ids, at), strict=True))
        with self._lock:
            for id, time in events:
                self._run.check_event(id, time)
            for id, time in events:
                self._run.take_event(id, time)

    def score(self, features: Mapping[str, Any], at: Any = None) -> Verdict:
        """What `observe` would say of a new item, with nothing changed. By default, as of the clock."""
        result = self._score_row(features, at, explain=False)
        return Verdict(float(result.score[0]), bool(result.flag[0]))

    def explain(self, features: Mapping[str, Any], at: Any = None) -> dict[str, float]:
        """What each feature adds to the log-odds of `score`, largest effect first. Only Hindsight can tell."""
        reasons = self._score_row(features, at, explain=True).reasons or {}
        return dict(sorted(((name, float(each[0])) for name, each in reasons.items()), key=lambda pair: -abs(pair[1])))

    def score_many(self, X: Any, at: Any = None, *, explain: bool = False) -> Scores:
        """What `observe_many` would say of new items, with nothing changed."""
        with self._lock:
            columns, history = self._read_rows(X, np.full(len(X), self._now()) if at is None else at, None, len(X))
            order = time_order(history.time)
            back = np.argsort(order)
            return self._preview(columns, history.features.values[order], history.time[order], explain, back)

    def status(self, id: Any) -> str:
        """One of "waiting", "presumed" (negative), "confirmed" (an event was reported) and "unknown"."""
        with self._lock:
            item = self._run.find(as_id(id))
            return "unknown" if item is None else str(_STATUSES[self._run.schedule.statuses(np.array([item]))[0]])

    def items(self) -> dict[str, np.ndarray]:
        """The remembered items, oldest first, as columns for a frame: id, time, event_time, status, score, flag."""
        with self._lock:
            items, history = self._run.remembered()
            score, flag = self._run.verdicts_of(items)
            status = _STATUSES[self._run.schedule.statuses(items)]
            columns = self._run.ids_of(items), history.time, history.event_time, status, score, flag > 0
            return dict(zip(("id", "time", "event_time", "status", "score", "flag"), columns, strict=True))

    def counts(self) -> dict[str, int]:
        """Where the items stand, and every irregularity so far."""
        with self._lock:
            schedule = self._run.schedule
            remembered, state = schedule.remembered(), schedule.state[0]
            statuses = np.bincount(schedule.statuses(np.arange(remembered.start, remembered.stop)), minlength=3)
            counts: dict[str, Any] = {"items": remembered.stop, **dict(zip(_STATUSES.tolist(), statuses, strict=True))}
            counts |= {
                "forgotten": remembered.start,
                "old_items": state["old_items"],
                "late_events": state["late_events"],
            }
            counts |= self._run.tallies | {"unmatched_events": len(self._run.ledger.early)}
            counts["expired_events"] += schedule.expired_events
            return {name: int(count) for name, count in counts.items()}

    def suspects(self, n: int = 10) -> dict[str, float]:
        """The ids of the presumed negatives most likely to be hiding an event, and their chances."""
        require_offer(self.model.offers, Offer.SUSPICION)
        with self._lock:
            items, chances = self._run.suspicion()
            places = highest(chances, n)
            return dict(zip(self._run.ids_of(items[places]).tolist(), chances[places].tolist(), strict=True))

    def evaluate(self, size: str | None = None) -> Evaluation:
        """How its verdicts did on the remembered items, beside a baseline on the feature `size` or the best one."""
        with self._lock:
            items, history = self._run.remembered()
            score, flag = self._run.verdicts_of(items)
        if len(items) == 0:
            raise InputError("There are no items to judge yet.")
        name = type(self.model).__name__.lower()
        horizons = {name: self.model.horizon_for(self.wait)} if Offer.CHANCES in self.model.offers else {}
        return judge(history, {name: (score, flag > 0)}, horizons, self.wait, size=size)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace `path` with the whole state, or leave it as it was."""
        with self._lock:
            save_run(self._run, self.metadata, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Monitor":
        run, metadata = load_run(path)
        monitor = cls(run.model)
        monitor._run, monitor.metadata = run, metadata
        return monitor

    def _now(self) -> float:
        return self.clock if self.clock > -math.inf else 0.0

    def _read_row(self, features: Mapping[str, Any]) -> tuple[Columns, list[float]]:
        if not hasattr(features, "keys"):
            raise InputError(f"features must map names to values, not be a {type(features).__name__}.")
        return (self._run.columns or self._run.columns_for(features.keys())).read_row(features)

    def _read_rows(self, X: Any, at: Any, event_time: Any, count: int) -> tuple[Columns, History]:
        columns, values = (self._run.columns or self._run.columns_for(_names_in(X))).read_rows(X)
        time = as_times(at, "at")
        event_time = np.full(len(time), np.nan) if event_time is None else as_times(event_time, "event_time")
        if not count == len(values) == len(time) == len(event_time):
            raise InputError("The ids, X and the times must be equally long.")
        check_times(time, event_time, lambda row: f"Row {row}")
        return columns, History(Features(values, columns.schema), time, event_time)

    def _score_row(self, features: Mapping[str, Any], at: Any, explain: bool) -> Scores:
        with self._lock:
            columns, row = self._read_row(features)
            time = self._now() if at is None else as_moment(at, "at")
            return self._preview(columns, np.array([row]), np.array([time]), explain, slice(None))

    def _preview(self, columns: Columns, values: np.ndarray, time: np.ndarray, explain: bool, order: Any) -> Scores:
        verdicts = self._run.preview(columns, values, time, explain)
        named = (
            dict(zip(columns.names, np.transpose(verdicts.reasons[order]), strict=True))
            if explain and verdicts.reasons is not None
            else None
        )
        return Scores(verdicts.score[order], verdicts.flag[order], named)


def _names_in(X: Any) -> Iterable[str]:
    if isinstance(X, Features):
        return X.spec.names
    return columns_of(X if hasattr(X, "columns") else np.atleast_2d(np.array(X[:1], dtype=object)))


def _as_events(ids: Iterable[Any], at: Any) -> tuple[list[str], list[float]]:
    ids, times = as_ids(ids), as_times(at, "at")
    if len(ids) != len(times):
        raise InputError("The events' ids and times must be equally long.")
    if not np.isfinite(times).all():
        raise InputError(f"The event in row {np.isfinite(times).argmin()} has no time. Give it one, or leave it out.")
    return ids, times.tolist()
