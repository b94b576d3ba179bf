"""Replay a history as it unfolded."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from belated.data import scratch
from belated.data.durations import Duration, as_duration
from belated.data.options import Options
from belated.errors import require_count
from belated.learners.base import Learner, Model, Offer, require_offer
from belated.learners.competing import n_scored_kinds, start_learner
from belated.learners.foreign.model import ForeignModel, as_stream_model
from belated.learners.reasons import Reasons
from belated.stream.arrivals import arrivals_given
from belated.stream.engine import Taken, named_kinds, named_reasons, schedule_for, take_rows
from belated.stream.history import History, time_order
from belated.stream.reading import as_history, refuse_slips
from belated.stream.schedule import Schedule


class _Suspicion:
    """A finished run's `suspicion`. It holds on to the run only while that may still be needed."""

    def __init__(self, order: np.ndarray, run: tuple[Schedule, Learner] | None) -> None:
        self._order = order
        self._run = run
        self._chances: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        self.release()
        return vars(self)

    def release(self) -> None:
        """Let go of the run, at the cost of working out the chances now."""
        self.chances()

    def chances(self) -> np.ndarray:
        if self._chances is None:
            chances = scratch.full(self._order.shape, np.nan, scratch.is_on_disk(self._order))
            if self._run:
                schedule, learner = self._run
                for items in schedule.presumed_in_pieces():
                    chances[self._order[items]] = learner.suspicion(schedule.features, items, schedule.clock)
                    scratch.evict()
            self._chances = chances
            self._run = None
        return self._chances


@dataclass(frozen=True)
class Replay:
    """What a model said about each item at the time, in the order of the input.

    Attributes:
        score: In [0, 1]; higher means that an event is likelier.
        flag: The model's yes or no.
        doubt: For an item that was presumed negative, the chance given then that this was wrong; else NaN.
        reasons: With `explain`, what each feature added to each item's log-odds, by the feature's name.
        by_kind: With several kinds of event, Hindsight's chance of each, by its name. They sum to `score`.
        expired_events: Events that came after their item had left the memory, and taught nothing.
    """

    score: np.ndarray
    flag: np.ndarray
    doubt: np.ndarray
    reasons: Reasons | None
    expired_events: int
    by_kind: dict[str, np.ndarray]
    _suspicion: _Suspicion = field(repr=False)

    @property
    def suspicion(self) -> np.ndarray:
        """Hindsight's chance, as of the last item, that each presumed negative is hiding an event; else NaN.

        It is worked out when it is first asked for.
        """
        return self._suspicion.chances()

    def suspects(self, n: int = 10) -> np.ndarray:
        """The rows of the `n` presumed negatives most likely to be hiding an event, likeliest first."""
        return highest(self.suspicion, n)


def highest(values: np.ndarray, n: int) -> np.ndarray:
    """The places of the `n` highest values that are not NaN."""
    return np.argsort(-values, kind="stable")[: min(n, np.count_nonzero(~np.isnan(values)))]


def replay(
    model: Any,
    X: Any,
    time: Any,
    event_time: Any,
    wait: Duration = "15d",
    *,
    outcome: Any = None,
    positive: Any = (),
    closed: Any = (),
    open: Any = (),
    retracted: Any = None,
    ids: Any = None,
    text: Collection[str] = (),
    missing: Collection[Any] = (),
    decimal: str | None = None,
    date_order: str | None = None,
    time_unit: str | None = None,
    time_origin: Any = None,
    explain: bool = False,
    memory: int | None = None,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
) -> Replay:
    """Score each item with only the labels that were known at its time.

    Args:
        model: A stream model, a River or scikit-learn classifier, or a `StreamLearner`; a class or a function that
            makes one; or "MODULE:NAME" for any of these. It is not changed.
        X: An array, or a pandas or Polars frame. Values may be missing, and columns may be text.
        time: When each item arrived, as Unix time, datetimes or written dates, in any order.
        event_time: When each item's event came; NaN, NaT or None where there is none.
        wait: After this long with no event, an item is presumed negative.
        outcome: How each item ended at its `event_time`, such as "repaid" or "default".
        positive: The outcome that is an event, or a list of them. Any other closes its item, but for those in `open`.
        closed, open: Outcomes that close an item, and those that mean "not yet".
        retracted: When each item's event was taken back, if it was.
        ids: The items' ids, for a `StreamLearner` to see. By default they are the row numbers.
        text: Columns to read as categories although they hold numbers.
        missing: More values that stand for a gap, or for "no event".
        decimal, date_order: "point" or "comma", and "dmy" or "mdy", for text that leaves them open.
        time_unit, time_origin: How to read times that are numbers: "s", "ms", "us", "ns" or "days", from a date.
        explain: Give `reasons` too. Only Hindsight can.
        memory: How many of the latest items are remembered for a late event. By default a million, and for
            Hindsight also all whose horizon has not ended.
        threads: By default, one for each core on a long stream. The result does not depend on it.
        progress: Called as the replay goes, with the number of items just scored.

    >>> import belated
    >>> stream = belated.generate(5_000)
    >>> result = belated.replay(belated.ODaSC(), stream.X, stream.time, stream.event_time, wait="15d")
    >>> had_event = ~np.isnan(stream.event_time)
    >>> bool(result.score[had_event].mean() > result.score[~had_event].mean())
    True
    """
    model = as_stream_model(model)
    options = Options.from_python(
        positive=positive,
        closed=closed,
        open=open,
        text=text,
        missing=missing,
        decimal=decimal,
        date_order=date_order,
        time_unit=time_unit,
        time_origin=time_origin,
    )
    history = as_history(X, time, event_time, options, outcome, retracted)
    refuse_slips(history, wait=wait, horizon=getattr(model, "horizon", None))
    if threads is not None:
        require_count("threads", threads, 1, 4_096)
    if isinstance(model, ForeignModel):
        model = model.for_items(arrivals_given(history, X, ids))
    return replay_history(
        model, history, as_duration(wait, "wait"), explain=explain, memory=memory, threads=threads, progress=progress
    )


def replay_history(
    model: Model,
    history: History,
    wait: float,
    *,
    explain: bool = False,
    memory: int | None = None,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
    with_suspicion: bool = True,
) -> Replay:
    """`replay`, for a history that has been read. `wait` is in seconds.

    Args:
        with_suspicion: Whether anyone may ask for `suspicion`. If not, the run is let go at once, and it is all NaN.
    """
    if explain:
        require_offer(model.offers, Offer.REASONS)
    spec = history.features.spec
    schedule = schedule_for(model, len(spec.names), wait, memory)
    learner = start_learner(model, spec, wait, history.kinds)
    is_on_disk = history.features.is_on_disk
    schedule.may_spill = is_on_disk
    order = scratch.spilled(time_order(history.time), is_on_disk)
    taken = Taken.blank(history, explain, n_scored_kinds(model, history.kinds))
    take_rows(schedule, learner, history, order, taken, threads=threads, progress=progress)
    has_suspicion = with_suspicion and Offer.SUSPICION in model.offers
    suspicion = _Suspicion(order, (schedule, learner) if has_suspicion else None)
    if has_suspicion and is_on_disk:  # the judging that follows needs the memory that the run holds
        suspicion.release()
    reasons = named_reasons(taken.reasons, model, spec, wait)
    by_kind = named_kinds(taken.by_kind, history.kinds)
    return Replay(taken.score, taken.flag, taken.doubt, reasons, schedule.expired_events, by_kind, suspicion)
