"""A live run that one stray time cannot harm.

An item far ahead of the clock may follow a real pause, or have a mistyped year; only the items after it can tell.
So the run takes it as after a pause, and keeps a copy of itself from just before. If an item then returns to the
old time, the copy takes over. If enough go on from the new time, the copy is dropped.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from belated.data.columns import recoded
from belated.data.durations import DAY
from belated.data.schema import Schema
from belated.learners.base import Answer
from belated.live import batches
from belated.live.batches import NOT_REMEMBERED, Batch
from belated.live.run import Explained, Run
from belated.stream.endings import News
from belated.stream.engine import Progress, Taken
from belated.stream.strays import ITEMS_THAT_CONFIRM, WRONG_MONTH, WRONG_YEAR

# A jump of the clock is in doubt past two waits, within these bounds; and past so many usual gaps between items.
_WAITS_IN_A_JUMP = 2
_LEAST_JUMP = DAY
_GAPS_IN_A_JUMP = 20
_ITEMS_FOR_THE_USUAL_GAP = 4_096
_MOST_SET_ASIDE = 64


class Checkpoint(NamedTuple):
    """The run as it stood before a jump of the clock to `jump`, with the events that have come since."""

    run: Run
    jump: float

    def is_return(self, time: float) -> bool:
        """Whether an item at this time shows the jump to be a slip."""
        clock = self.run.schedule.clock
        if clock == -math.inf:  # the very first item may be the stray
            return time < self.jump - WRONG_YEAR
        return abs(time - clock) < (self.jump - clock) / 2


class Stray(NamedTuple):
    """An item that was set aside, and what it was told."""

    id: str
    row: list[float]
    time: float
    score: float
    flag: bool
    by_kind: list[float]


class GuardedRun:
    """A run, its checkpoints from the oldest on, and the latest items that it set aside."""

    def __init__(
        self, run: Run, checkpoints: list[Checkpoint] | None = None, strays: list[Stray] | None = None
    ) -> None:
        self.run = run
        self.checkpoints = checkpoints or []
        self.strays = strays or []
        self.least_jump = min(max(_WAITS_IN_A_JUMP * run.wait, _LEAST_JUMP), WRONG_MONTH)

    def run_at(self, time: float) -> Run:
        """The run that would take a new item at this time."""
        return next((each.run for each in self.checkpoints if each.is_return(time)), self.run)

    def run_for(self, ids: list[str], time: np.ndarray) -> Run:
        """The run that would take the new ones among these items."""
        return self.run_at(self._first_new_time(ids, time)) if self.checkpoints else self.run

    def adopt(self, schema: Schema) -> None:
        """A checkpoint adopts it only if it takes over."""
        if schema is not self.run.schema:
            self.strays = [
                stray._replace(row=recoded(np.array([stray.row]), self.run.schema, schema)[0].tolist())
                for stray in self.strays
            ]
            self.run.adopt(schema)

    def take_event(self, id: str, time: float, kind: int = 0) -> None:
        self.run.take_event(id, time, kind)
        for checkpoint in self.checkpoints:
            checkpoint.run.take_event(id, time, kind)

    def take_one(self, id: str, row: Sequence[float], time: float) -> Answer:
        if not self.checkpoints and time - self.run.schedule.clock <= self.least_jump:
            return self.run.take_one(id, row, time)
        self._prepare_for(time)
        answer = self.run.take_one(id, row, time)
        self._drop_confirmed()
        return answer

    def take_batch(self, batch: Batch, plan: batches.Plan, explain: bool, progress: Progress | None) -> Taken:
        """What each row is told. `plan` is for the run that `run_for` gave."""
        time = batch.history.time
        if len(plan.new_rows) and self._prepare_for(time[plan.new_rows[0]], len(plan.new_rows)):
            plan = batches.plan_batch(self.run, batch.ids, time)
        run = self.run
        taken = Taken.blank(batch.history, explain, run.n_kinds)
        _recall(run, plan, taken)
        history = batches.merge_events(run, batch, plan)
        if self.checkpoints:
            self._pass_to_checkpoints(batches.all_events(batch, plan))
        ids = list(plan.row_of)
        first_item = run.ledger.count
        for part in self._parts(time[plan.new_rows]):
            rows = plan.new_rows[part]
            if part.start > 0 and self._is_jump(time[rows[0]]):
                self.checkpoints.append(Checkpoint(deepcopy(run), float(time[rows[0]])))
            if self.checkpoints and len(rows) < ITEMS_THAT_CONFIRM:
                self._pass_to_checkpoints(batches.news_in_rows(batch._replace(history=history), rows))
            run.take_many(ids[part], history, rows, taken, progress)
            self._drop_confirmed()
        if taken.reasons is not None and ids:
            run.explained = Explained(first_item, taken.reasons[plan.new_rows])
        elif ids:
            run.explained = Explained(0, np.zeros((0, 0)))
        run.tallies["repeated_items"] += len(batch.ids) - len(ids)
        reasons = None if taken.reasons is None else taken.reasons[plan.firsts]
        return Taken(
            taken.score[plan.firsts], taken.flag[plan.firsts], taken.doubt, taken.by_kind[plan.firsts], reasons
        )

    def run_to_preview(self, schema: Schema, time: float) -> Run:
        """The run as it would stand for a new item at this time: this very one, or else a copy."""
        is_same = self.run.schema.features and schema.spec == self.run.schema.spec and self.run_at(time) is self.run
        if is_same and not (self.strays and self._is_jump(time)):
            return self.run
        twin = deepcopy(self)
        twin.adopt(schema)
        twin._prepare_for(time, ITEMS_THAT_CONFIRM)
        return twin.run

    def _prepare_for(self, time: float, n_items: int = 1) -> bool:
        """Go back if new items from this time on undo a jump, and note one that they make. Says if items were moved."""
        has_moved = False
        for place, checkpoint in enumerate(self.checkpoints):
            if checkpoint.is_return(time):
                self._go_back(place)
                has_moved = True
                break
        if self._is_jump(time):
            if n_items < ITEMS_THAT_CONFIRM:
                self.checkpoints.append(Checkpoint(self.run.snapshot(), float(time)))
            has_moved |= self._take_back_strays(time)
        return has_moved

    def _go_back(self, place: int) -> None:
        ahead = self.run
        self.run = self.checkpoints[place].run
        del self.checkpoints[place:]
        count = _n_items(ahead) - _n_items(self.run)
        items = np.arange(max(ahead.ledger.count - count, ahead.schedule.remembered().start), ahead.ledger.count)
        rows = ahead.features_of(items, ahead.schema).tolist()
        for item, id, row in zip(items.tolist(), ahead.ids_of(items), rows, strict=True):
            score, flag, by_kind = ahead.given_to(item).item()
            self.strays.append(Stray(id, row, ahead.schedule.stated_time(item), score, flag, by_kind.tolist()))
        del self.strays[:-_MOST_SET_ASIDE]
        self.run.adopt(ahead.schema)
        self.run.tallies["repeated_items"] = ahead.tallies["repeated_items"]
        self.run.tallies["stray_items"] = ahead.tallies["stray_items"] + count

    def _take_back_strays(self, time: float) -> bool:
        """The stream has jumped to where they were, so it was a straggler that set them aside."""
        run = self.run
        near = [stray for stray in self.strays if 0 <= time - stray.time <= self.least_jump]
        self.strays = [stray for stray in self.strays if stray not in near]
        for stray in near:
            if run.find(stray.id) is None:
                run.take_one(stray.id, stray.row, stray.time)
                run.given[(run.ledger.count - 1) % len(run.given)] = stray.score, stray.flag, stray.by_kind
                run.tallies["stray_items"] -= 1
        return bool(near)

    def _drop_confirmed(self) -> None:
        while self.checkpoints and self._n_new_since(self.checkpoints[0].run) >= ITEMS_THAT_CONFIRM:
            del self.checkpoints[0]

    def _n_new_since(self, earlier: Run) -> int:
        """Strays that were taken back confirm nothing, or one source with a wrong year would win in the end."""
        n_taken_back = max(earlier.tallies["stray_items"] - self.run.tallies["stray_items"], 0)
        return _n_items(self.run) - _n_items(earlier) - n_taken_back

    def _pass_to_checkpoints(self, events: list[News]) -> None:
        for checkpoint in self.checkpoints:
            for news in events:
                checkpoint.run.take_event(*news)

    def _parts(self, time: np.ndarray) -> list[slice]:
        """Cut new items, in time order, wherever the last few could make a jump."""
        late = range(max(len(time) - ITEMS_THAT_CONFIRM + 1, 1), len(time))
        cuts = [0, *(place for place in late if time[place] - time[place - 1] > self.least_jump), len(time)]
        return list(map(slice, cuts, cuts[1:], strict=False)) if len(time) else []

    def _is_jump(self, time: float) -> bool:
        schedule = self.run.schedule
        if time - schedule.clock <= self.least_jump:
            return False
        latest = np.array(schedule.remembered()[-_ITEMS_FOR_THE_USUAL_GAP:], int)
        gaps = np.diff(schedule.items["time"][latest % len(schedule.items)])
        return not gaps.any() or time - schedule.clock > _GAPS_IN_A_JUMP * np.median(gaps[gaps > 0])

    def _first_new_time(self, ids: list[str], time: np.ndarray) -> float:
        """A stray that comes again with its time corrected counts as new."""

        def is_new(id: str, at: float) -> bool:
            return self.run_at(at).find(id) is None and (self.run.find(id) is None or self.run_at(at) is not self.run)

        return min((at for id, at in zip(ids, time.tolist(), strict=True) if is_new(id, at)), default=math.inf)


def _n_items(run: Run) -> int:
    return run.dropped + run.ledger.count


def _recall(run: Run, plan: batches.Plan, into: Taken) -> None:
    """Write what the rows that repeat a remembered item were told then."""
    rows = np.flatnonzero(plan.items != NOT_REMEMBERED)
    given = run.given_to(plan.items[rows])
    into.score[rows] = given["score"]
    into.flag[rows] = given["flag"]
    into.by_kind[rows] = given["by_kind"]
    places = plan.items[rows] - run.explained.first_item
    was_explained = (places >= 0) & (places < len(run.explained.reasons))
    if into.reasons is not None and was_explained.any():
        into.reasons[rows[was_explained]] = run.explained.reasons[places[was_explained]]
