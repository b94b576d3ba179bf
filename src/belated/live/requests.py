"""The service's JSON requests, as calls of a monitor. Reading a journal makes the very same calls."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from belated.data.features import require_feature_count
from belated.data.rows import match_features
from belated.data.schema import Kind, Schema
from belated.errors import InputError
from belated.live.answers import Prediction, Scores
from belated.live.journal import Entry
from belated.live.queues import Given

if TYPE_CHECKING:
    from belated.live.monitor import Monitor

ITEMS = "items"
EVENTS = "events"
RETRACTION = "retraction"
SCORE = "score"  # it changes nothing, so no journal holds it
LONGEST_LIST = 10_000
_LONGEST_QUEUE = 256
_ENTRIES_PARSED_AT_ONCE = 64

_NOTHING = type(None)
# The types that each field may have. A field that may be null may be left out.
_FIELDS: dict[str, dict[str, frozenset[type]]] = {
    ITEMS: {"id": frozenset({str, int}), "time": frozenset({str, int, float, _NOTHING}), "features": frozenset({dict})},
    RETRACTION: {"id": frozenset({str, int})},
}
_FIELDS[SCORE] = _FIELDS[ITEMS] | {"id": frozenset({str, int, _NOTHING})}
_FIELDS[EVENTS] = {"id": _FIELDS[ITEMS]["id"], "time": _FIELDS[ITEMS]["time"], "outcome": _FIELDS[SCORE]["id"]}
_WANTED = {
    "id": "a text or a whole number",
    "time": "a date as text, or a number",
    "features": "an object of names and values",
    "outcome": "a text or a whole number",
}
_NUMBERS = frozenset({float, int, _NOTHING})

Record = dict[str, Any]


class NotJsonError(InputError):
    """A body that can't be parsed."""


class TooLongError(InputError):
    """A list past the limit."""


class Request(NamedTuple):
    """A body of the right shape. `time` is when it came, in Unix seconds."""

    action: str
    document: Record | list[Record]
    time: float


def parse(action: str, body: bytes, time: float) -> Request:
    """Check all that can be checked without a monitor."""
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise NotJsonError(f"The body is not valid JSON: {error}. A missing value is null.") from None
    if type(document) is not list:
        _check(document, _FIELDS[action], "The body")
    elif len(document) > LONGEST_LIST:
        raise TooLongError(f"The list has {len(document):,} entries, and the limit is {LONGEST_LIST:,}. Split it.")
    elif not _are_sound(document, _FIELDS[action]):
        for row, record in enumerate(document):
            _check(record, _FIELDS[action], f"Row {row}")
    return Request(action, document, time)


def perform(monitor: Monitor, request: Request) -> Record | list[Record]:
    """Do what a request asks, and give its answer. One that raises `InputError` has changed nothing."""
    action, document, time = request
    if isinstance(document, list):
        return _events(monitor, document, time) if action == EVENTS else _items(monitor, document, time, action)
    id = document.get("id")
    if action == RETRACTION:
        monitor.retract(id)
        return {"received": 1}
    at = _time_of(document, time)
    if action == EVENTS:
        monitor.report(id, at, document.get("outcome"))
        return {"received": 1}
    features = document["features"]
    return answer_of(id, monitor.observe(id, features, at) if action == ITEMS else monitor.score(features, at))


def perform_all(monitor: Monitor, requests: list[Request]) -> Iterator[Record | list[Record] | InputError]:
    """The answer or the refusal for each request in turn. Single items in a row share a step of the engine."""
    done = 0
    while done < len(requests):
        following = (requests[place] for place in range(done, min(done + _LONGEST_QUEUE, len(requests))))
        predictions = monitor.observe_usual(_single_items(following))
        for prediction in predictions:
            yield answer_of(requests[done].document["id"], prediction)  # type: ignore[call-overload]
            done += 1
        if not predictions:
            try:
                yield perform(monitor, requests[done])
            except InputError as error:
                yield error
            done += 1


def catch_up(monitor: Monitor, entries: list[Entry]) -> None:
    """Take a journal's entries. One that was refused when it came is refused again."""
    for start in range(0, len(entries), _ENTRIES_PARSED_AT_ONCE):
        part = entries[start : start + _ENTRIES_PARSED_AT_ONCE]
        requests = [parse(entry.action, entry.body, entry.time) for entry in part]
        for _ in perform_all(monitor, requests):
            pass  # the answers were given when the requests came


def _single_items(requests: Iterable[Request]) -> Iterator[Given]:
    """Up to the first request of another kind."""
    for action, document, time in requests:
        if action != ITEMS or isinstance(document, list):
            return
        yield document["id"], document["features"], _time_of(document, time)


def _check(record: object, fields: dict[str, frozenset[type]], place: str) -> None:
    if not isinstance(record, dict):
        raise InputError(f"{place} must be an object with the fields {', '.join(fields)}.")
    if not record.keys() <= fields.keys():
        unknown = next(name for name in record if name not in fields)
        raise InputError(f"{place} has the unknown field {unknown[:80]!r}. The fields are {', '.join(fields)}.")
    for name, types in fields.items():
        if type(record.get(name)) not in types:
            raise InputError(f"{place} must have {_WANTED[name]} as its field {name!r}.")


def _are_sound(records: list[Any], fields: dict[str, frozenset[type]]) -> bool:
    """The same test as `_check`, a field at a time, which is quicker for a long list."""
    if set(map(type, records)) != {dict} or not set().union(*records) <= fields.keys():
        return False
    return all(types.issuperset({type(record.get(name)) for record in records}) for name, types in fields.items())


def _time_of(record: Record, now: float) -> Any:
    """A datetime stands for now, since the stream's numbers may be in any unit."""
    given = record.get("time")
    return datetime.fromtimestamp(now, UTC) if given is None else given


def _times_of(records: list[Record], now: float) -> Any:
    times = [record.get("time") for record in records]
    if None in times:
        return [_time_of(record, now) for record in records]
    return np.array(times) if set(map(type, times)) == {float} else times


def answer_of(id: object, prediction: Prediction) -> Record:
    """What one item is told."""
    answer = {"id": id, "score": prediction.score, "flag": prediction.flag}
    for kind, chance in prediction.by_kind.items():
        answer[f"score_{kind}"] = chance
    return answer


def _items(monitor: Monitor, records: list[Record], now: float, action: str) -> list[Record]:
    if not records:
        return []
    ids = [record.get("id") for record in records]
    frame = _Frame([record["features"] for record in records], monitor.schema)
    times = _times_of(records, now)
    scores = monitor.observe_many(ids, frame, times) if action == ITEMS else monitor.score_many(frame, times)
    return _answers(ids, scores)


def _answers(ids: list[Any], scores: Scores) -> list[Record]:
    rows = zip(ids, scores.score.tolist(), scores.flag.tolist(), strict=True)
    answers = [{"id": id, "score": score, "flag": flag} for id, score, flag in rows]
    for kind, chances in scores.by_kind.items():
        for answer, chance in zip(answers, chances.tolist(), strict=True):
            answer[f"score_{kind}"] = chance
    return answers


def _events(monitor: Monitor, records: list[Record], now: float) -> Record:
    outcomes = [record.get("outcome") for record in records]
    n_plain = outcomes.count(None)
    kinds = monitor.schema.outcomes.positive
    if 0 < n_plain < len(records):
        if len(kinds) != 1:
            raise InputError(f"Row {outcomes.index(None)} has no 'outcome', and others have one. Give one to each.")
        outcomes = [kinds[0] if outcome is None else outcome for outcome in outcomes]
    if records:
        ids = [record["id"] for record in records]
        monitor.report_many(ids, _times_of(records, now), None if n_plain == len(records) else outcomes)
    return {"received": len(records)}


class _Frame:
    """The features of a list's items, as the columns of a frame. One that an item leaves out is a gap."""

    def __init__(self, rows: list[Record], schema: Schema) -> None:
        self._length = len(rows)
        if not schema.features:
            names = list(dict.fromkeys(name for row in rows for name in row))
            require_feature_count(len(names))
            self.columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in names}
            return
        self.columns = {}
        for column, cells in zip(schema.features, _cells_by_feature(rows, schema), strict=True):
            is_numbers = column.kind == Kind.NUMBER and _NUMBERS.issuperset(map(type, cells))
            self.columns[column.name] = np.array(cells, float) if is_numbers else cells

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> Any:
        cells = self.columns[name]
        return cells if isinstance(cells, np.ndarray) else np.fromiter(cells, object, len(cells))


def _cells_by_feature(rows: list[Record], schema: Schema) -> list[Any]:
    names = schema.spec.names
    if set(map(len, rows)) == {len(names)}:
        with suppress(KeyError):  # the usual case: every item has the features, spelt as the schema has them
            return [list(map(itemgetter(name), rows)) for name in names]
    columns: list[list[Any]] = [[None] * len(rows) for _ in names]
    for number, row in enumerate(rows):
        for place, cell in zip(match_features(schema, list(row)), row.values(), strict=True):
            columns[place][number] = cell
    return columns
