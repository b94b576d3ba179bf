"""Histories: how each value of a text column, and the whole stream, has behaved up to each item."""

import math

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
    SCRATCH,
    SLOTS,
    STREAM,
    STREAM_SCRATCH,
    USUAL_SIZE,
    WEIGHT,
    clear,
    count_amounts,
    count_turn,
    faded,
    find,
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

    def take(self, step: Step, with_figures: bool = False, is_trial: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For each turn, the histories that its item got when it came; and, if asked, the plain figures behind them.

        Args:
            is_trial: Whether to leave the records as they are.
        """
        most = min(self.n_records.item() + len(step.turns) * len(self.keys), FIRST_VALUE + self.slots.size)
        if len(self.records) < most:
            self.records = lengthened(self.records, most)
            self.usuals = lengthened(self.usuals, most)
        self.notes = lengthened(self.notes, len(step.features))
        histories = np.empty((len(step.turns), self.width), np.int16)
        figures = np.empty((len(step.turns) if with_figures else 1, self.width))
        _take_turns(
            step.turns,
            step.features,
            *self.layout,
            self.horizon,
            is_trial,
            self.keys,
            self.slots,
            self.n_records,
            self.records,
            self.usuals,
            self.notes,
            histories,
            figures,
        )
        return histories, figures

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
        self.records[[SCRATCH, STREAM_SCRATCH]] = 0
        count = self.n_records.item()
        return {"history_records": self.records[:count], "history_usuals": self.usuals[:count]}

    def restore(self, grown: dict[str, np.ndarray]) -> None:
        records, usuals = grown["history_records"], grown["history_usuals"]
        require_sound(
            records.ndim == 1, len(records) >= FIRST_VALUE, usuals.shape == (len(records), *self.usuals.shape[1:])
        )
        require_sound(self.slots >= 0, self.slots < len(records))
        # Each slot that is free may yet need a record.
        require_sound(len(records) - FIRST_VALUE <= 2 * self.slots.size)
        self.records = records
        self.usuals = usuals
        self.n_records[0] = len(records)


@kernel
def _take_turns(
    turns: np.ndarray,
    features: np.ndarray,
    text_columns: np.ndarray,
    amount_columns: np.ndarray,
    horizon: float,
    is_trial: bool,
    keys: np.ndarray,
    slots: np.ndarray,
    n_records: np.ndarray,
    records: np.ndarray,
    usuals: np.ndarray,
    notes: np.ndarray,
    histories: np.ndarray,
    figures: np.ndarray,
) -> None:
    for index in range(len(turns)):
        turn = turns[index]
        values = features[turn.item & (len(features) - 1)]
        note = notes[turn.item & (len(notes) - 1)]
        if turn.role == SCORE or turn.role == POSITIVE or turn.cause == RETRACTION:
            stream = faded(records, STREAM, STREAM_SCRATCH if is_trial else STREAM, turn.time, horizon)
            figure = figures[min(index, len(figures) - 1)]
            start = 0
            for key in range(len(keys)):
                is_row = key == len(text_columns)
                code = row_code(values) if is_row else value_code(values[text_columns[key]])
                amounts = amount_columns[: 0 if is_row else len(amount_columns)]
                stop = start + _N_OF_VALUE + _N_OF_AMOUNT * len(amounts)
                # Until it shows a category, a column is as good as empty, whatever its kind.
                if keys[key].is_started or (turn.role == SCORE and code not in _NULL_CODES):
                    place = find(slots[key], records, code)
                    if is_trial and place == STREAM:
                        place = clear(records, usuals, SCRATCH, code, turn.time)
                    elif place == STREAM:
                        place = clear(records, usuals, make_room(slots[key], n_records, records, code), code, turn.time)
                    record = faded(records, place, SCRATCH if is_trial else place, turn.time, horizon)
                    if turn.role == SCORE:
                        _describe_value(record, stream, horizon, note[start:stop], figure[start:stop])
                        _describe_amounts(values, amounts, usuals[place], note[start:stop], figure[start:stop])
                    if not is_trial:
                        count_turn(record, turn, horizon)
                        if turn.role == SCORE:
                            count_amounts(values, amounts, usuals[place])
                            give_number(record, keys[key], is_row)
                elif turn.role == SCORE:
                    for place in range(start, stop):
                        note[place] = UNKNOWN
                        figure[place] = np.nan
                start = stop
            if turn.role == SCORE:
                _describe_stream(stream, turn.time, note[start:], figure[start:])
            count_turn(stream, turn, horizon)
        for place in range(len(note)):
            histories[index, place] = note[place]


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
