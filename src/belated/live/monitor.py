"""Live use: score each item now, and learn when its news comes."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np

from belated.data.durations import Duration, as_duration
from belated.data.ids import as_id
from belated.data.options import Options
from belated.data.schema import Schema
from belated.errors import InputError, require_count
from belated.evaluation.horizons import default_durations
from belated.evaluation.judge import Evaluation
from belated.evaluation.question import Question
from belated.learners.base import Model, Offer, Terms, require_offer
from belated.learners.reasons import reasons_width
from belated.live.alarms import Alarm, Evidence, find_alarms
from belated.live.alarms.windows import USUAL_NIGHT
from belated.live.answers import Prediction, Scores
from belated.live.intake import Intake, Ready
from belated.live.locks import locked
from belated.live.pauses import GuardedRun
from belated.live.queues import Given, read_usual
from belated.live.record import Record
from belated.live.requests import catch_up
from belated.live.run import Run
from belated.live.saving import State
from belated.live.storage import Stamp, Stored, read_stored, stamp_of, store
from belated.live.summary import Summary
from belated.stream import commit_guru
from belated.stream.endings import CLOSED, RETRACTED, UNDATED
from belated.stream.engine import Progress, named_kinds, named_reasons
from belated.stream.history import time_order
from belated.stream.replay import highest

if TYPE_CHECKING:
    from belated.evaluation.forecasting.forecast import Forecast
    from belated.live.forecasts import Memory

_STATUSES = np.array(["waiting", "presumed", "confirmed", "closed"])


class Monitor:
    """A model in service. Fed a history in order, it gives the replay's scores, bit for bit.

    A call that raises `InputError` has changed nothing. Threads may share a monitor.

    Args:
        model: A stream model.
        wait: After this long with no event, an item is presumed negative.
        horizon: What `evaluate` judges by, and what Hindsight's scores are the chance of. By default, the model's own,
            or six waits.
        memory: How many of the latest items are remembered, besides all that still wait. By default a million,
            and for Hindsight also all whose horizon has not ended.
        positive, closed: The kinds of outcome that are events, and those that end an item without one.
        features: The features' names. By default, those of the first item.
        text, missing, decimal, date_order, time_unit, time_origin: How to read values, as in `replay`.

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

    _is_changing: bool

    def __init__(
        self,
        model: Model,
        wait: Duration = "15d",
        *,
        horizon: Duration | None = None,
        memory: int | None = None,
        positive: Any = (),
        closed: Any = (),
        features: Iterable[str] | None = None,
        text: Collection[str] = (),
        missing: Collection[Any] = (),
        decimal: str | None = None,
        date_order: str | None = None,
        time_unit: str | None = None,
        time_origin: Any = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"model must be a stream model such as belated.Hindsight(), not {model!r}.")
        options = Options.from_python(
            text=text,
            missing=missing,
            decimal=decimal,
            date_order=date_order,
            time_unit=time_unit,
            time_origin=time_origin,
        )
        seconds = None if horizon is None else as_duration(horizon, "horizon")
        if seconds is not None and Offer.CHANCES in model.offers:
            model = model.with_terms(model.terms._replace(horizon=seconds))
        guarded = GuardedRun(Run(model, as_duration(wait, "wait"), memory))
        schema = Schema().with_named_outcomes(Options.from_python(positive=positive, closed=closed))
        guarded.adopt(schema if features is None else schema.naming(features, options))
        self._become(State(guarded, options, seconds, {}))

    def __getstate__(self) -> tuple[State, dict[Path, Stamp]]:
        with self._lock:
            return self.as_state(), self._stamps

    def __setstate__(self, pickled: tuple[State, dict[Path, Stamp]]) -> None:
        state, stamps = pickled
        self._become(state)
        self._stamps.update(stamps)

    @property
    def model(self) -> Model:
        return self._guarded.run.model

    @property
    def wait(self) -> float:
        """In seconds."""
        return self._guarded.run.wait

    @property
    def horizon(self) -> float:
        """In seconds."""
        if Offer.CHANCES in self.model.offers:
            return self.model.horizon_for(self.wait)
        return default_durations(self.wait, self._horizon).horizon

    @property
    def memory(self) -> int:
        return self._guarded.run.ledger.memory

    @property
    def clock(self) -> float:
        """The latest item's time, in Unix seconds; minus infinity before the first."""
        return self._guarded.run.schedule.clock

    @property
    def schema(self) -> Schema:
        """What each column holds and how it is spelt, as far as that is known."""
        return self._guarded.run.schema

    def observe(self, id: Any, features: Mapping[str, Any], at: Any) -> Prediction:
        """Score an item and remember it.

        Args:
            id: A text or a number that names it. An item seen before gets the score and flag that it got then.
            features: Its values by name. One that is left out is a gap.
            at: When it arrived: a datetime, a written date or Unix time.

        Returns:
            Its `score` and its `flag`.
        """
        id = as_id(id)
        with self._lock:
            guarded = self._guarded
            schema, row, time = self.intake.one_item(features, at)
            run = guarded.run_at(time) if guarded.checkpoints else guarded.run
            if id in run.ledger.items and (item := run.find(id)) is not None:
                self.intake.require_same(run, id, row, schema)
                guarded.run.tallies["repeated_items"] += 1
                return self._prediction(*run.given_to(item).item())
            if schema is not guarded.run.schema or self._is_changing:
                self._begin_change(schema)
            self._is_changing = True
            score, flag, by_kind = guarded.take_one(id, row, time)
            self._is_changing = False
            return self._prediction(score, flag, by_kind) if by_kind else Prediction(score, flag)

    def observe_usual(self, items: Iterable[Given]) -> list[Prediction]:
        """`observe` for each id, features and time in turn, but quicker. It stops before an unusual one."""
        with self._lock:
            queue = read_usual(self._guarded, self.intake, items)
            if not queue.ids:
                return []
            self._begin_change(self.schema)
            told = self._guarded.run.take_queue(*queue)
            self._is_changing = False
            if told.by_kind is None:
                return list(map(Prediction, told.score.tolist(), told.flag.tolist(), strict=True))
            return list(map(self._prediction, told.score.tolist(), told.flag.tolist(), told.by_kind, strict=True))

    def report(self, id: Any, at: Any, outcome: Any = None) -> None:
        """Tell of an item's event. It is learnt before the first item later than `at`.

        Args:
            id: The item's. If that item has yet to come, the event is kept for it.
            at: When the event came.
            outcome: How the item ended, if the monitor was given kinds of outcome.
        """
        self._take_news(id, at, None if outcome is None else [outcome])

    def close(self, id: Any, at: Any) -> None:
        """An item ended without an event. It is a sure negative from then on, and no suspect."""
        self._take_news(id, at, CLOSED)

    def retract(self, id: Any, at: Any = None) -> None:
        """An item's event was overturned at this time; or, with no time, never was. The item is open again."""
        if at is not None:
            self._take_news(id, at, RETRACTED)
            return
        id = as_id(id)
        with self._lock:
            self._guarded.take_event(id, UNDATED, RETRACTED)

    def observe_many(
        self,
        ids: Iterable[Any],
        X: Any,
        at: Any,
        event_time: Any = None,
        *,
        outcome: Any = None,
        events: tuple[Any, ...] = ((), ()),
        explain: bool = False,
        progress: Progress | None = None,
    ) -> Scores:
        """`observe` for the rows of a frame or array, taken in time order.

        Args:
            ids, X, at: Each row's id, features and time.
            event_time, outcome: What is already known of these items, as in `replay`.
            events: Ids, times and any outcomes to report along with them: either all is accepted, or nothing.
            explain: Give `reasons` too. A repeated item has NaN there, unless it was in the latest batch explained.
            progress: Called as it goes, with the number of items just scored.

        Returns:
            Arrays of `score` and `flag`, in the order of the rows.
        """
        with self._lock:
            return self.take(self.intake.many_items(ids, X, at, event_time, outcome, events), explain, progress)

    def report_many(self, ids: Iterable[Any], at: Any, outcome: Any = None) -> None:
        """`report` for each id, time and any outcome; either all are accepted, or none."""
        if isinstance(outcome, str | int):
            outcome = [outcome] * len(at)
        with self._lock:
            events = self.intake.many_events(ids, at, outcome)
            self._guarded.adopt(events.schema)
            for news in events.as_news():
                self._guarded.take_event(*news)

    def take(self, ready: Ready, explain: bool = False, progress: Progress | None = None) -> Scores:
        """Take a batch that `intake` has just read and checked. The commands feed their files through this."""
        if explain:
            require_offer(self.model.offers, Offer.REASONS)
        with self._lock:
            self._begin_change(ready.schema)
            taken = self._guarded.take_batch(ready.batch, ready.plan, explain, progress)
            self._is_changing = False
        return self._scores(ready.schema, taken.score, taken.flag, taken.reasons, taken.by_kind)

    def score(self, features: Mapping[str, Any], at: Any = None) -> Prediction:
        """What `observe` would say of a new item, with nothing changed.

        Args:
            features: The item's values by name.
            at: When it would arrive; by default, at the clock.
        """
        scores = self._preview_one(features, at, explain=False)
        by_kind = [chances.item() for chances in scores.by_kind.values()]
        return self._prediction(float(scores.score[0]), bool(scores.flag[0]), by_kind)

    def explain(self, features: Mapping[str, Any], at: Any = None) -> dict[str, float]:
        """What each feature adds to the log-odds of `score`, largest effect first. Only Hindsight can tell."""
        reasons = self._preview_one(features, at, explain=True).reasons
        effects = {name: float(effect[0]) for name, effect in (reasons or {}).items()}
        return dict(sorted(effects.items(), key=lambda pair: -abs(pair[1])))

    def score_many(self, X: Any, at: Any = None, *, explain: bool = False) -> Scores:
        """What `observe_many` would say of new items, with nothing changed."""
        with self._lock:
            stream = self.intake.scan(X, at).finish()
            return self._preview(stream.schema, stream.history.features.values, stream.history.time, explain)

    def status(self, id: Any) -> str:
        """One of "waiting", "presumed" (negative), "confirmed" (an event was reported), "closed" and "unknown"."""
        with self._lock:
            run = self._guarded.run
            item = run.find(as_id(id))
            return "unknown" if item is None else str(_STATUSES[run.schedule.statuses(np.array([item]))[0]])

    def given(self, id: Any) -> Prediction | None:
        """The score and flag that a remembered item got; None for any other id."""
        with self._lock:
            run = self._guarded.run
            item = run.find(as_id(id))
            return None if item is None else self._prediction(*run.given_to(item).item())

    def items(self) -> dict[str, np.ndarray]:
        """The remembered items, oldest first, as columns for a frame: id, time, event_time, status, score, flag.

        Where events have kinds, `outcome` names each event's, and `score_KIND` is the chance of each of several.
        """
        with self._lock:
            run = self._guarded.run
            items, history = run.remembered()
            given = run.given_to(items)
            kinds = history.kinds
            names = np.array(kinds or [""], object)[history.endings()["kind"]]
            by_kind = named_kinds(given["by_kind"].copy(), kinds)
            return {
                "id": run.ids_of(items),
                "time": history.time,
                "event_time": history.event_time,
                "status": _STATUSES[run.schedule.statuses(items)],
                "score": given["score"].copy(),
                "flag": given["flag"].copy(),
                **({"outcome": np.where(np.isnan(history.event_time), "", names)} if kinds else {}),
                **{f"score_{kind}": chances for kind, chances in by_kind.items()},
            }

    def strays(self) -> dict[str, float]:
        """The ids and times of the latest items that were set aside, as the items after them went back in time."""
        with self._lock:
            return {stray.id: stray.time for stray in self._guarded.strays if self._guarded.run.find(stray.id) is None}

    def counts(self) -> dict[str, int]:
        """Where the items stand, and every irregularity so far."""
        with self._lock:
            run = self._guarded.run
            schedule = run.schedule
            remembered = schedule.remembered()
            statuses = schedule.statuses(np.arange(remembered.start, remembered.stop))
            counts: dict[str, Any] = {
                "items": run.dropped + remembered.stop,
                **dict(zip(_STATUSES.tolist(), np.bincount(statuses, minlength=len(_STATUSES)), strict=True)),
                "forgotten": run.dropped + remembered.start,
                "old_items": schedule.state["old_items"].item(),
                "late_events": schedule.state["late_events"].item(),
                **run.tallies,
                "unmatched_events": len(run.ledger.early),
            }
            counts["expired_events"] += schedule.expired_events
            return {name: int(count) for name, count in counts.items()}

    def suspects(self, n: int = 10) -> dict[str, float]:
        """The ids of the presumed negatives most likely to be hiding an event, and their chances."""
        require_offer(self.model.offers, Offer.SUSPICION)
        with self._lock:
            run = self._guarded.run
            items, chances = run.suspicion()
            places = highest(chances, n)
            return dict(zip(run.ids_of(items[places]).tolist(), chances[places].tolist(), strict=True))

    def evaluate(self, size: str | None = None) -> Evaluation:
        """How its scores did on the remembered items whose horizon has ended.

        The baseline has the model's budget or costs, and goes by the feature `size` or the best one.
        """
        with self._lock:
            record = Record.of(self._guarded.run, self._question())
        if len(record.given) == 0:
            raise InputError("There are no items to judge yet.")
        return record.evaluate(size)

    def size_feature(self) -> str | None:
        """The feature that a preset's baseline goes by; None without a preset."""
        return commit_guru.size_feature(self.model) if self.schema.preset else None

    def alarms(self, latest: int | None = None) -> list[Alarm]:
        """The signs that the feed or the model is broken, with nothing changed.

        Args:
            latest: So many of the newest items are compared with earlier ones; by default 400. With 0, only the
                events and the model's performance are checked.
        """
        latest = USUAL_NIGHT if latest is None else latest
        require_count("latest", latest, 0, sys.maxsize)
        with self._lock:
            evidence = Evidence.of(self._guarded.run, int(latest), self._question(), self.size_feature())
        return find_alarms(evidence)

    def summary(self, n_suspects: int = 10) -> Summary:
        """The counts, the performance by period, the alarms and the likeliest suspects, all as of one moment."""
        require_count("n_suspects", n_suspects, 0, sys.maxsize)
        with self._lock:
            size = self.size_feature()
            record = Record.of(self._guarded.run, self._question())
            evidence = Evidence.of(self._guarded.run, USUAL_NIGHT, record.question, size)
            counts = self.counts()
            suspects = self.suspects(n_suspects) if n_suspects and Offer.SUSPICION in self.model.offers else {}
        return Summary.of(record, size, counts, find_alarms(evidence), suspects)

    def set_terms(
        self, budget: float | None = None, miss_cost: float | None = None, false_alarm_cost: float | None = None
    ) -> None:
        """Flag by this budget, or by these costs, from the next item on; with neither, for the best G-mean.

        They replace the old terms as a whole. No score changes, nor any flag that was given. Only Hindsight has terms.
        """
        with self._lock:
            require_offer(self.model.offers, Offer.CHANCES)
            terms = Terms(self.model.terms.horizon, budget, miss_cost, false_alarm_cost)
            model = self.model.with_terms(terms)
            if terms == self.model.terms:
                return
            self._begin_change(self.schema)
            for run in (self._guarded.run, *(checkpoint.run for checkpoint in self._guarded.checkpoints)):
                run.set_terms(model)
            self._is_changing = False

    def forecast(
        self,
        *,
        as_of: Any = None,
        within: Duration | None = None,
        period: str | None = None,
        amount: str | None = None,
        by: str | None = None,
    ) -> Forecast:
        """The events still to come among the open items, with nothing changed.

        The arguments are those of `belated.forecast`, and `amount` and `by` name features. The result has `total`,
        `cohorts` and `to_dict()`. For the command's text and page, give this monitor to `belated.forecast`.
        """
        return self.remembered().forecast(self.intake.options, as_of, within, period, amount, by)

    def remembered(self) -> Memory:
        """A copy of the remembered items, so that a forecast from them holds up no other call."""
        from belated.live.forecasts import Memory

        with self._lock:
            return Memory.of(self._guarded.run, self.horizon)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace `path` with the whole state, or leave it as it was.

        It waits for any `update` of that file, and refuses if the file is being served, or has changed since this
        monitor loaded or saved it.
        """
        path = Path(path).resolve()
        with locked(path), self._lock:
            self._require_whole()
            if path in self._stamps and path.is_file() and stamp_of(path) != self._stamps[path]:
                raise InputError(
                    f"{path} has changed since this monitor loaded or saved it, and saving would lose that change. "
                    "Load it again and repeat this monitor's items, or save to another file."
                )
            self._stamps[path] = store(self.as_state(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Monitor:
        """The monitor that was saved there, by this release or an earlier one, with all that a service of it took."""
        stored = read_stored(Path(path))
        monitor = cls.from_stored(stored)
        monitor._stamps[Path(path).resolve()] = stored.stamp
        return monitor

    @classmethod
    def from_stored(cls, stored: Stored) -> Monitor:
        """A saved state, brought up to the end of its journal."""
        monitor = cls.__new__(cls)
        monitor._become(stored.state)
        catch_up(monitor, stored.backlog)
        return monitor

    def as_state(self) -> State:
        """All that is saved. It is no copy."""
        self._require_whole()
        return State(self._guarded, self.intake.options, self._horizon, self.metadata)

    def _become(self, state: State) -> None:
        self._guarded = state.guarded
        self.intake = Intake(state.guarded, state.options)
        self.metadata = state.metadata
        self._horizon = state.horizon
        self._lock = RLock()
        self._is_changing = False
        self._stamps: dict[Path, Stamp] = {}  # of each file, when this monitor last loaded or saved it

    def _question(self) -> Question:
        terms = self.model.terms
        is_papers = bool(self.schema.preset)
        return Question(
            self.wait, self.horizon, terms.budget, terms.miss_cost, terms.false_alarm_cost, is_papers=is_papers
        )

    def _begin_change(self, schema: Schema) -> None:
        self._require_whole()
        is_starting = not self.schema.features
        self._is_changing = not is_starting  # a model that refuses its features has changed nothing
        self._guarded.adopt(schema)
        self._is_changing = True

    def _require_whole(self) -> None:
        if self._is_changing:
            raise RuntimeError("An earlier call was interrupted halfway. Load this monitor from its last save.")

    def _preview_one(self, features: Mapping[str, Any], at: Any, explain: bool) -> Scores:
        with self._lock:
            schema, row, time = self.intake.one_item(features, at, may_be_now=True)
            return self._preview(schema, np.array([row], float), np.array([time]), explain)

    def _preview(self, schema: Schema, values: np.ndarray, time: np.ndarray, explain: bool) -> Scores:
        if explain:
            require_offer(self.model.offers, Offer.REASONS)
        if len(time) == 0:
            reasons = np.zeros((0, reasons_width(values.shape[1]))) if explain else None
            return self._scores(schema, np.zeros(0), np.zeros(0, bool), reasons, None)
        order = time_order(time)
        run = self._guarded.run_to_preview(schema, time[order[0]])
        predictions = run.preview(values[order], time[order], explain)
        back = np.argsort(order)
        reasons = predictions.reasons[back] if explain and predictions.reasons is not None else None
        by_kind = None if predictions.by_kind is None else predictions.by_kind[back]
        return self._scores(schema, predictions.score[back], predictions.flag[back], reasons, by_kind)

    def _take_news(self, id: Any, at: Any, outcome: Any) -> None:
        id = as_id(id)
        with self._lock:
            schema, news = self.intake.one_event(id, at, outcome)
            self._guarded.adopt(schema)
            if news:
                time, kind = news
                self._guarded.take_event(id, time, kind)

    def _prediction(self, score: float, flag: bool, by_kind: Any) -> Prediction:
        prediction = Prediction(score, flag)
        if len(by_kind):
            prediction.by_kind = dict(zip(self.schema.outcomes.positive, map(float, by_kind), strict=True))
        return prediction

    def _scores(
        self,
        schema: Schema,
        score: np.ndarray,
        flag: np.ndarray,
        reasons: np.ndarray | None,
        by_kind: np.ndarray | None,
    ) -> Scores:
        scores = Scores(score, flag, named_reasons(reasons, self.model, schema.spec, self.wait))
        scores.by_kind = named_kinds(by_kind, schema.outcomes.positive)
        return scores
