"""Histories: how each value of a text column, and the whole stream, has behaved up to each item."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from belated.compiled import Record, inline, kernel
from belated.data.durations import DAY, HOUR
from belated.data.features import FeatureSpec
from belated.data.words import NULL_WORDS, category_code
from belated.features.records import (
    COUNTS,
    FIRST_VALUE,
    GAP,
    KEY,
    MEAN,
    SLOTS,
    STREAM,
    USUAL_SIZE,
    WAYS,
    WEIGHT,
    clear,
    count_amounts,
    count_turn,
    faded,
    find,
    first_slot,
    give_number,
    items_at_once,
    latest_mean,
    make_room,
    row_code,
    value_code,
)
from belated.features.step import POSITIVE, RETRACTION, SCORE, Step, lengthened
from belated.features.terms import LATEST, LONG, RECENT, Layout, OfAmount, OfStream, OfValue
from belated.io.archive import require_sound

# A history is kept as a whole number of these steps, since every remembered item has all of them.
STEP = 1 / 256
UNKNOWN = -32_768
_LARGEST = 32_767
# Counts of events are compared with so many added to both sides, so that one event is no pattern.
_PRIOR_EVENTS = 1.5
# An odds ratio is read as a slope too, with no tree to weigh it by the count behind it, so it is shrunk more.
_PRIOR_EVENTS_OF_AN_ODDS_RATIO = 4.0
# A value's share of the items is rounded on a log scale that ends here. A finer one would tell the stream's age,
# which trees would then learn in place of a cause.
_LEAST_SHARE = 1e-5
# Times since are in horizons, on a log scale that ends here.
_SHORTEST_SINCE = 1e-5
_FIRST_MONDAY = 4
_NULL_CODES = (GAP, *sorted(map(category_code, NULL_WORDS)))
_N_OF_VALUE = len(OfValue)
_N_OF_AMOUNT = len(OfAmount)


class _OfValues(NamedTuple):
    """The arrays that only a stream with text has any use for."""

    text_columns: np.ndarray
    amount_columns: np.ndarray
    keys: np.ndarray
    slots: np.ndarray
    n_records: np.ndarray
    usuals: np.ndarray


class Tables(NamedTuple):
    """The arrays of some `Histories`, for kernels. With no text, `of_values` is None, and its code is not compiled."""

    horizon: float
    records: np.ndarray
    notes: np.ndarray
    of_values: _OfValues | None


class Histories:
    """The records, and the histories that each remembered item got when it came.

    Attributes:
        slots: For each key, the record in each slot; 0 in a free one.
        usuals: For each record and amount, its mean on an arcsinh scale, that mean's weight, and its latest mean.
        notes: A ring like the schedule's, with a row of histories for each item.
    """

    def __init__(self, spec: FeatureSpec, horizon: float) -> None:
        self.horizon = horizon
        self.layout = Layout.of(spec)
        self.width = len(self.layout.terms())
        self.keys = np.zeros(self.layout.n_keys, KEY)
        self.slots = np.zeros((self.layout.n_keys, SLOTS), np.int32)
        self.n_records = np.array([FIRST_VALUE])
        self.records = np.zeros(FIRST_VALUE + 1, COUNTS)
        self.records["time"][STREAM] = -np.inf
        self.usuals = np.zeros((len(self.records), len(self.layout.amount_columns), USUAL_SIZE))
        self.notes = np.zeros((1, self.width), np.int16)

    def with_room(self, n_turns: int, ring_length: int) -> Tables:
        """Its arrays, once they have room for so many more turns, and notes as long as the schedule's ring."""
        most = min(self.n_records.item() + n_turns * len(self.keys), FIRST_VALUE + self.slots.size)
        self.records = lengthened(self.records, most)
        self.usuals = lengthened(self.usuals, most)
        self.notes = lengthened(self.notes, ring_length)
        of_values = _OfValues(*self.layout, self.keys, self.slots, self.n_records, self.usuals)
        return Tables(float(self.horizon), self.records, self.notes, of_values if len(self.keys) else None)

    @contextmanager
    def trial(self, step: Step) -> Iterator[None]:
        """Afterwards, put back the records that this step can change."""
        keys = np.arange(len(self.keys))[:, None]
        slots = np.zeros((len(self.keys), len(step.turns) * WAYS), int)
        if len(self.keys):
            _find_slots(step.turns, step.features, self.layout.text_columns, slots)
        places_in_slots = self.slots[keys, slots]
        places = np.unique(np.append(places_in_slots, STREAM))  # a long step names the same ones again and again
        records = self.records[places]
        usuals = self.usuals[places]
        key_states = self.keys.copy()
        n_records = self.n_records.item()
        try:
            yield
        finally:
            self.slots[keys, slots] = places_in_slots
            self.records[places] = records
            self.usuals[places] = usuals
            self.keys[:] = key_states
            self.n_records[0] = n_records

    def odds_ratio_places(self) -> np.ndarray:
        """Where each text column's odds ratio stands among the histories."""
        width = _N_OF_VALUE + _N_OF_AMOUNT * len(self.layout.amount_columns)
        return np.arange(len(self.layout.text_columns)) * width + OfValue.ODDS_RATIO

    def with_text(self, spec: FeatureSpec) -> Histories:
        """These histories, now that a column that had only gaps is text. The amounts' usuals start again."""
        wider = Histories(spec, self.horizon)
        kept = np.searchsorted(wider.layout.text_columns, self.layout.text_columns)
        wider.keys[kept] = self.keys[: len(kept)]
        wider.slots[kept] = self.slots[: len(kept)]
        wider.n_records = self.n_records
        wider.records = self.records
        wider.usuals = np.zeros((len(self.records), *wider.usuals.shape[1:]))
        wider.notes = np.full((len(self.notes), wider.width), UNKNOWN, np.int16)
        wider.notes[:, wider.odds_ratio_places()[kept]] = self.notes[:, self.odds_ratio_places()]
        return wider

    def arrays(self) -> dict[str, np.ndarray]:
        return {"history_keys": self.keys, "history_slots": self.slots}

    def growing(self) -> dict[str, np.ndarray]:
        count = self.n_records.item()
        return {"history_records": self.records[:count], "history_usuals": self.usuals[:count]}

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        records = grown["history_records"]
        usuals = grown["history_usuals"]
        require_sound(
            records.ndim == 1, len(records) >= FIRST_VALUE, usuals.shape == (len(records), *self.usuals.shape[1:])
        )
        require_sound(self.slots >= 0, self.slots < len(records))
        # Each slot that is free may yet need a record.
        require_sound(len(records) - FIRST_VALUE <= 2 * self.slots.size)
        self.records = records
        self.usuals = usuals
        self.n_records[0] = len(records)


@inline
def take_turn(tables: Tables, turn: Record, values: np.ndarray, note: np.ndarray, figure: np.ndarray) -> None:
    """Count a turn, and describe its item if that has just come.

    Args:
        values: The item's features.
        note: Its row of `notes`, which receives its histories.
        figure: It receives the plain figures behind them.
    """
    if turn.role == SCORE or turn.role == POSITIVE or turn.cause == RETRACTION:
        stream = faded(tables.records[STREAM], turn.time, tables.horizon)
        start = _take_values(tables.of_values, tables.records, tables.horizon, turn, values, note, figure)
        if turn.role == SCORE:
            _describe_stream(stream, turn.time, note[start:], figure[start:])
        count_turn(stream, turn, tables.horizon)


@inline
def _take_values(
    tables: _OfValues | None,
    records: np.ndarray,
    horizon: float,
    turn: Record,
    values: np.ndarray,
    note: np.ndarray,
    figure: np.ndarray,
) -> int:
    """`take_turn` for each text column's value, and for the whole row. Gives the count of their histories."""
    if tables is None:
        return 0
    text_columns, amount_columns, keys, slots, n_records, usuals = tables
    start = 0
    for key in range(len(keys)):
        is_row = key == len(text_columns)
        code = _code_of(values, text_columns, key)
        amounts = amount_columns[: 0 if is_row else len(amount_columns)]
        stop = start + _N_OF_VALUE + _N_OF_AMOUNT * len(amounts)
        # Until it shows a category, a column is as good as empty, whatever its kind.
        if keys[key].is_started or (turn.role == SCORE and code not in _NULL_CODES):
            place = find(slots[key], records, code)
            if place == STREAM:
                place = clear(records, usuals, make_room(slots[key], n_records, records, code), code, turn.time)
            record = faded(records[place], turn.time, horizon)
            if turn.role == SCORE:
                _describe_value(record, records[STREAM], horizon, note[start:stop], figure[start:stop])
                _describe_amounts(values, amounts, usuals[place], note[start:stop], figure[start:stop])
            count_turn(record, turn, horizon)
            if turn.role == SCORE:
                count_amounts(values, amounts, usuals[place])
                give_number(record, keys[key], is_row)
        elif turn.role == SCORE:
            for place in range(start, stop):
                note[place] = UNKNOWN
                figure[place] = np.nan
        start = stop
    return start


@inline
def _code_of(values: np.ndarray, text_columns: np.ndarray, key: int) -> float:
    """The last key is the whole row."""
    return row_code(values) if key == len(text_columns) else value_code(values[text_columns[key]])


@kernel
def _find_slots(turns: np.ndarray, features: np.ndarray, text_columns: np.ndarray, slots: np.ndarray) -> None:
    """For each key, the slots that each turn's value may take."""
    for index in range(len(turns)):
        values = features[turns[index].item & (len(features) - 1)]
        for key in range(len(slots)):
            first = first_slot(_code_of(values, text_columns, key))
            for way in range(WAYS):
                slots[key, index * WAYS + way] = first + way


@inline
def _write(note: np.ndarray, figure: np.ndarray, place: int, history: float, plain: float) -> None:
    note[place] = round(min(max(history / STEP, -_LARGEST), _LARGEST)) if math.isfinite(history) else UNKNOWN
    figure[place] = plain


@inline
def _log_ratio(seen: float, expected: float, prior: float) -> float:
    return math.log((seen + prior) / (expected + prior))


@inline
def _negatives(record: Record) -> float:
    """The items that have had time for an event, and had none."""
    return max(record["items"][LONG] - record.young - record.events[LONG], 0.0)


@inline
def _describe_value(record: Record, stream: Record, horizon: float, note: np.ndarray, figure: np.ndarray) -> None:
    items = record["items"]
    # The stream's negatives are scaled down to its events, so that the prior weighs the same at any event rate.
    evened = min((stream.events[LONG] + 1) / (_negatives(stream) + 1), 1.0)
    odds_ratio = _log_ratio(record.events[LONG], _negatives(record) * evened, _PRIOR_EVENTS_OF_AN_ODDS_RATIO)
    _write(note, figure, OfValue.ODDS_RATIO.value, odds_ratio if stream.events[LONG] else np.nan, record.events[LONG])
    _write(note, figure, OfValue.CATEGORY.value, record.category, np.nan)
    for place, span in ((OfValue.RECENT_EVENTS.value, RECENT), (OfValue.LATEST_EVENTS.value, LATEST)):
        expected = stream.events[span] * items[span] / (stream["items"][span] + 1)
        _write(note, figure, place, _log_ratio(record.events[span], expected, _PRIOR_EVENTS), record.events[span])
    share = items[LONG] / (stream["items"][LONG] + 1)
    familiarity = np.rint(math.log(share + _LEAST_SHARE))
    _write(note, figure, OfValue.FAMILIARITY.value, familiarity, items[LONG])
    _write(note, figure, OfValue.AT_ONCE.value, items_at_once(record), items_at_once(record))
    for place, last in ((OfValue.SINCE_ITEM.value, record.last_item), (OfValue.SINCE_EVENT.value, record.last_event)):
        since = record.time - last
        _write(note, figure, place, math.log(since / horizon + _SHORTEST_SINCE), since)


@inline
def _describe_amounts(
    values: np.ndarray, amounts: np.ndarray, usuals: np.ndarray, note: np.ndarray, figure: np.ndarray
) -> None:
    for place in range(len(amounts)):
        value = math.asinh(values[amounts[place]])
        usual = usuals[place, MEAN] if usuals[place, WEIGHT] else np.nan
        lately = latest_mean(usuals[place], value)
        start = _N_OF_VALUE + _N_OF_AMOUNT * place
        _write(note, figure, start + OfAmount.AGAINST_USUAL.value, value - usual, usual)
        _write(note, figure, start + OfAmount.LATELY.value, lately - usual, lately)


@inline
def _describe_stream(stream: Record, time: float, note: np.ndarray, figure: np.ndarray) -> None:
    rate = (stream.events[LONG] + 1) / (stream["items"][LONG] + 1)
    for place, span in ((OfStream.RECENT_EVENTS.value, RECENT), (OfStream.LATEST_EVENTS.value, LATEST)):
        events = stream.events[span]
        _write(note, figure, place, _log_ratio(events, rate * stream["items"][span], _PRIOR_EVENTS), events)
    hour = time % DAY / HOUR
    weekday = (time // DAY - _FIRST_MONDAY) % 7
    _write(note, figure, OfStream.HOUR.value, hour, hour)
    _write(note, figure, OfStream.WEEKDAY.value, weekday, weekday)
