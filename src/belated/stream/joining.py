"""A history whose outcomes and retractions are kept in tables of their own, joined by id."""

from dataclasses import replace

import numpy as np

from belated.data import scratch
from belated.data.ids import NO_ROW, IdIndex
from belated.data.problems import Problem
from belated.data.schema import Schema
from belated.data.wording import counted
from belated.stream import endings
from belated.stream.events import Events, scan_news
from belated.stream.history import Outcomes
from belated.stream.reading import NO_ITEMS, Scan


def join_news(scan: Scan) -> Scan:
    """The scan with the news of the tables that its options name."""
    reader = scan.reader
    if reader.options.events is None and reader.options.retract is None:
        return scan
    if "id" not in scan.columns:
        cure = f"Events are joined to their items by id. Name that column with {reader.options.spell('id')}."
        reader.require("id", cure)
        return scan
    index = IdIndex(reader, scan.columns["id"])
    reason = "which an earlier row has too, so its events could belong to either"
    reader.refuse(scan.columns["id"], index.repeats() & reader.sound_rows(), reason, "Give each item an id of its own.")
    if reader.refusals():
        return scan
    time = scan.history.time
    span = NO_ITEMS.including(time)
    readers, news = scan_news(
        reader.options, scan.schema, span, lambda ids: np.r_[time, np.nan][index.rows_of(ids)], True
    )
    for other in readers.values():
        reader.notes += other.notes
        other.notes.clear()
    history = scan.history.with_outcomes(_joined(scan, news, index.rows_of(news.ids)))
    return replace(scan, schema=news.schema, history=history, others=readers)


def forget_events_of_no_kind(scan: Scan, known: np.ndarray, rows: np.ndarray, schema: Schema) -> None:
    """Forget the plain events in some of the stream's own rows, if the table of events tells those items' outcomes.

    Args:
        known: The endings of all its rows, which are changed in place.
    """
    if "outcome" in scan.columns:
        return
    if "events_outcome" in schema.roles:
        known[rows] = endings.OPEN
    if len(schema.outcomes.positive) > 1 and (known["time"] < np.inf).any():
        fault = "There are several kinds of event, and some events have no kind."
        cure = f"Name the column of their kinds with {scan.reader.options.spell('outcome')}."
        scan.reader.problems.append(Problem(fault, cure))


def _joined(scan: Scan, news: Events, rows: np.ndarray) -> Outcomes:
    reader = scan.reader
    is_matched = rows != NO_ROW
    if len(rows) and not is_matched.any():
        fault = f"No id of the events, such as {news.ids[0]!r}, is that of an item."
        reader.problems.append(Problem(fault, "Give both tables the same ids."))
    news = news.select(is_matched)
    rows = rows[is_matched]
    scratch.evict()
    outcomes = scan.history.endings().copy()
    forget_events_of_no_kind(scan, outcomes, rows[news.kind != endings.RETRACTED], news.schema)
    answers = endings.settle(outcomes, rows, news.time, news.kind)
    left_out = {
        "whose id is no item's": np.count_nonzero(~is_matched),
        "for an item that had already ended in another way": answers[endings.OVERRULED],
        "retracting an event that its item does not have": answers[endings.UNMATCHED],
    }
    reader.notes += [f"Left out {counted(count, 'row')} {why}." for why, count in left_out.items() if count]
    if n_retracted := np.count_nonzero(outcomes["retracted_event_time"] < np.inf):
        reader.notes.append(f"Took back {counted(n_retracted, 'event')}.")
    return Outcomes(outcomes, news.schema.outcomes.positive)
