"""Many items at once: which are new, which repeat, and which events go with them."""

import math
from typing import NamedTuple

import numpy as np

from belated.data.schema import Schema
from belated.live.run import TALLY_OF_ANSWER, Run
from belated.stream import endings
from belated.stream.endings import News
from belated.stream.history import History, Outcomes, time_order

NOT_REMEMBERED = -1


class Batch(NamedTuple):
    """Items in any order, and events that came with them."""

    ids: list[str]
    history: History
    events: list[News]


class Plan(NamedTuple):
    """How a batch's rows stand to a run.

    Attributes:
        new_rows: The first row of each new id, in time order.
        row_of: That row, by its id.
        items: For each row, the remembered item that it repeats, or `NOT_REMEMBERED`.
        firsts: For each other row, the first row with its id.
    """

    new_rows: np.ndarray
    row_of: dict[str, int]
    items: np.ndarray
    firsts: np.ndarray


def plan_batch(run: Run, ids: list[str], time: np.ndarray) -> Plan:
    row_of: dict[str, int] = {}
    items = np.full(len(ids), NOT_REMEMBERED)
    firsts = np.arange(len(ids))
    for row in time_order(time).tolist():
        id = ids[row]
        if (item := run.find(id)) is not None:
            items[row] = item
        elif (first := row_of.setdefault(id, row)) != row:
            firsts[row] = first
    return Plan(np.fromiter(row_of.values(), int, len(row_of)), row_of, items, firsts)


def find_conflicts(run: Run, plan: Plan, values: np.ndarray, schema: Schema) -> dict[int, str]:
    """The rows whose id comes again with other features, each with the name of a feature that differs."""
    is_remembered = plan.items != NOT_REMEMBERED
    rows = np.flatnonzero(is_remembered | (plan.firsts != np.arange(len(values))))
    earlier = values[plan.firsts[rows]]
    if is_remembered.any():
        earlier[is_remembered[rows]] = run.features_of(plan.items[is_remembered], schema)
    differs = (values[rows] != earlier) & ~(np.isnan(values[rows]) & np.isnan(earlier))
    conflicts = np.flatnonzero(differs.any(axis=1))
    return {int(rows[place]): schema.spec.names[differs[place].argmax()] for place in conflicts}


def item_times(run: Run, plan: Plan, time: np.ndarray, ids: list[str]) -> np.ndarray:
    """The time of the item that each id names, in the run or in the planned batch; or NaN."""

    def time_of(id: str) -> float:
        if (row := plan.row_of.get(id)) is not None:
            return time[row]
        item = run.find(id)
        return math.nan if item is None else run.schedule.stated_time(item)

    return np.fromiter(map(time_of, ids), float, len(ids))


def news_in_rows(batch: Batch, rows: np.ndarray) -> list[News]:
    """The outcomes that some of the batch's rows hold."""
    known = batch.history.select(rows).endings()
    places = np.flatnonzero(known["time"] < np.inf).tolist()
    return [news for place in places for news in endings.news_of(batch.ids[rows[place]], known[place])]


def all_events(batch: Batch, plan: Plan) -> list[News]:
    """The batch's own news, after that in its rows that repeat an item."""
    is_repeat = np.ones(len(batch.ids), bool)
    is_repeat[plan.new_rows] = False
    return [*news_in_rows(batch, np.flatnonzero(is_repeat)), *batch.events]


def settle_news(known: np.ndarray, row_of: dict[str, int], news: list[News]) -> np.ndarray:
    """Tell the rows' endings their news, in place. Gives how many pieces got each answer."""
    rows = np.array([row_of[each.id] for each in news], int)
    time = np.array([each.time for each in news], float)
    return endings.settle(known, rows, time, np.array([each.kind for each in news], int))


def merge_events(run: Run, batch: Batch, plan: Plan) -> History:
    """The batch's history with all the news of each new item. The other news is reported."""
    history = batch.history
    claimed = []
    if run.ledger.early:
        for item, (id, row) in enumerate(plan.row_of.items(), run.ledger.count):
            if id in run.ledger.early:
                claimed += run.claim_news(id, history.time[row], item)
    told = []
    for news in all_events(batch, plan):
        if news.id in plan.row_of:
            told.append(news)
        else:
            run.take_event(*news)
    if not (claimed or told):
        return history
    known = history.endings().copy()
    settle_news(known, plan.row_of, claimed)
    was_retracted = known["retracted_event_time"] < np.inf
    answers = settle_news(known, plan.row_of, told)
    for answer, tally in TALLY_OF_ANSWER.items():
        run.tallies[tally] += int(answers[answer])
    run.tallies["retractions"] += int(np.count_nonzero((known["retracted_event_time"] < np.inf) & ~was_retracted))
    return history.with_outcomes(Outcomes(known, history.kinds))
