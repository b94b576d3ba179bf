"""The record of fading counts that each value of a text column has, and the table in which it is found.

An item costs the same however long the stream is. A column keeps at most 65,536 records, and the one that was idle
longest gives way.
"""

import math

import numpy as np

from belated.compiled import Record, inline
from belated.compiled.random import mix
from belated.features.step import RETRACTION, SCORE
from belated.features.terms import LONG, SPANS

N_CATEGORIES = 64  # of which 0 stands for all the values that have no number
# The first few numbers go to any value. Each later one asks for so many more items than the last.
_FREE_NUMBERS = 16
_ITEMS_FOR_A_NUMBER = 1.0

SLOTS = 1 << 16
WAYS = 4  # the slots that a value may take
# An item has had time for its event by degrees, over about this share of the horizon.
_MATURING = 1 / 3
# An amount's usual is its mean over about so many latest items.
_ITEMS_IN_USUAL = 50.0
_ITEMS_IN_LATELY = 3.0
GAP = -1.0

COUNTS = np.dtype(
    [
        ("code", np.float64),
        ("time", np.float64),  # up to which the counts have faded
        ("items", np.float64, len(SPANS)),
        ("events", np.float64, len(SPANS)),
        ("young", np.float64),  # the items that have not yet had time for their event
        ("last_item", np.float64),
        ("items_at_last", np.float64),  # that came at that very time
        ("last_event", np.float64),
        ("category", np.int64),
    ]
)
KEY = np.dtype([("is_started", np.int64), ("n_categories", np.int64)])
# The first place in `records` is the whole stream's, and the values' follow.
STREAM = 0
FIRST_VALUE = 1
# In `usuals`, for each record and amount.
MEAN = 0
WEIGHT = 1
_LATEST_MEAN = 2
USUAL_SIZE = 3


@inline
def value_code(code: float) -> float:
    return GAP if math.isnan(code) else code


@inline
def row_code(values: np.ndarray) -> float:
    """A hash of all an item's features, in a float's 52 bits."""
    bits = np.uint64(0)
    for value in values:
        fraction, exponent = (GAP, 0) if math.isnan(value) else math.frexp(value)
        bits = mix(mix(bits, int(fraction * 2.0**53)), exponent)
    return float(bits >> np.uint64(12))


@inline
def first_slot(code: float) -> int:
    return int(np.int64(mix(0, int(code)) % np.uint64(SLOTS // WAYS))) * WAYS


@inline
def find(slots: np.ndarray, records: np.ndarray, code: float) -> int:
    """The place of a value's record, or that of the stream's if it has none."""
    first = first_slot(code)
    for slot in range(first, first + WAYS):
        if slots[slot] and records[slots[slot]].code == code:
            return int(slots[slot])
    return STREAM


@inline
def make_room(slots: np.ndarray, n_records: np.ndarray, records: np.ndarray, code: float) -> int:
    """A place for a new value's record: a new one while a slot is free, and else that of the longest idle."""
    first = first_slot(code)
    idlest = first
    for slot in range(first, first + WAYS):
        if slots[slot] == 0 and n_records[0] < len(records):
            slots[slot] = n_records[0]
            n_records[0] += 1
            return int(slots[slot])
        if records[slots[slot]].time < records[slots[idlest]].time:
            idlest = slot
    return int(slots[idlest])


@inline
def clear(records: np.ndarray, usuals: np.ndarray, place: int, code: float, time: float) -> int:
    record = records[place]
    record.code = code
    record.time = time
    for span in range(len(SPANS)):
        record["items"][span] = 0
        record.events[span] = 0
    record.young = 0
    record.last_item = -np.inf
    record.items_at_last = 0
    record.last_event = -np.inf
    record.category = 0
    for amount in range(usuals.shape[1]):
        for field in range(USUAL_SIZE):
            usuals[place, amount, field] = 0
    return place


@inline
def faded(record: Record, time: float, horizon: float) -> Record:
    """Bring a record up to `time`. A late event leaves it as of its own later time."""
    if time > record.time:
        elapsed = (time - record.time) / horizon
        for span in range(len(SPANS)):
            kept = math.exp(-elapsed / SPANS[span])
            record["items"][span] *= kept
            record.events[span] *= kept
        record.young *= math.exp(-elapsed / _MATURING)
        record.time = time
    return record


@inline
def count_turn(record: Record, turn: Record, horizon: float) -> None:
    if turn.role == SCORE:
        for span in range(len(SPANS)):
            record["items"][span] += 1
        record.young += 1
        record.items_at_last = items_at_once(record) + 1
        record.last_item = turn.time
    elif turn.cause == RETRACTION:
        for span in range(len(SPANS)):
            left_of_it = math.exp((turn.event_time - record.time) / horizon / SPANS[span])
            record.events[span] = max(record.events[span] - left_of_it, 0.0)
        if record.last_event == turn.event_time:  # the one before it is not kept
            record.last_event = -np.inf
    else:
        for span in range(len(SPANS)):
            record.events[span] += 1
        record.last_event = max(record.last_event, turn.time)


@inline
def items_at_once(record: Record) -> float:
    """Those that came at the time up to which the record has faded."""
    return record.items_at_last if record.last_item == record.time else 0.0


@inline
def give_number(record: Record, key: Record, is_row: bool) -> None:
    """Give a value the next category number, while any is left. The fewer are left, the commoner it must be."""
    key.is_started = 1
    is_common = record["items"][LONG] >= _ITEMS_FOR_A_NUMBER * (key.n_categories - _FREE_NUMBERS)
    if record.category == 0 and is_common and key.n_categories < N_CATEGORIES - 1 and not is_row:
        key.n_categories += 1
        record.category = key.n_categories


@inline
def latest_mean(usual: np.ndarray, value: float) -> float:
    """That of the latest few amounts, this one included."""
    return usual[_LATEST_MEAN] + (value - usual[_LATEST_MEAN]) / min(usual[WEIGHT] + 1, _ITEMS_IN_LATELY)


@inline
def count_amounts(values: np.ndarray, amounts: np.ndarray, usuals: np.ndarray) -> None:
    for place in range(len(amounts)):
        value = math.asinh(values[amounts[place]])
        if not math.isnan(value):
            usual = usuals[place]
            usual[_LATEST_MEAN] = latest_mean(usual, value)
            usual[WEIGHT] = min(usual[WEIGHT] + 1, _ITEMS_IN_USUAL)
            usual[MEAN] += (value - usual[MEAN]) / usual[WEIGHT]
