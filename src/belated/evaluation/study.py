"""A whole history, read and made ready to judge: its rows, its durations, and the columns that serve the judging."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from belated.data.durations import Duration, as_duration
from belated.data.options import Options
from belated.data.raw import RawTable
from belated.data.words import name_key
from belated.evaluation.extras import NO_WISHES, Extras, Wishes, read_extras
from belated.evaluation.horizons import Durations, choose_durations, default_durations
from belated.evaluation.leaks import refuse_leaks
from belated.stream.files import scan_stream
from belated.stream.history import History
from belated.stream.joining import join_news
from belated.stream.reading import Scan, Stream, read_moment, refuse_slips


class Asked(NamedTuple):
    """The wait, the horizon and the end of the data, as the user wrote them; None where they said nothing."""

    wait: Duration | None = None
    horizon: Duration | None = None
    as_of: object = None

    def given(self, options: Options) -> Durations:
        """The durations that the user gave, with the defaults for the rest."""
        wait = None if self.wait is None else as_duration(self.wait, options.spell("wait"))
        horizon = None if self.horizon is None else as_duration(self.horizon, options.spell("horizon"))
        return default_durations(wait, horizon)

    def fitted(
        self, history: History, options: Options, end: float | None = None, is_for_good: bool = False
    ) -> Durations:
        """The durations to use. With neither given, and outside the paper's protocol, they fit the history."""
        refuse_slips(history, **{options.spell("wait"): self.wait, options.spell("horizon"): self.horizon})
        if self.wait is None and self.horizon is None and not options.preset:
            return choose_durations(history, end, is_for_good)
        return self.given(options)


@dataclass(frozen=True)
class Study:
    """A scan that has had every check. Its problems are still to be acted on, by `finish`.

    Attributes:
        with_ids, with_suspicion: Whether the result may be asked for these. Each costs time and memory.
    """

    scan: Scan
    durations: Durations
    as_of: float | None
    extras: Extras
    with_ids: bool = True
    with_suspicion: bool = True

    def finish(self) -> tuple[Stream, Extras]:
        stream = self.scan.finish(self.with_ids)
        rows = self.scan.reader.table.rows
        is_whole = len(stream.rows) == len(rows)
        return stream, self.extras if is_whole else self.extras.select(np.searchsorted(rows, stream.rows))


def study_table(
    table: RawTable,
    options: Options,
    asked: Asked,
    wishes: Wishes = NO_WISHES,
    needs_events: bool = True,
) -> Study:
    """Read a history, fit the durations to it, and look for leaks."""
    is_feature = options.preset or name_key(wishes.rival or "") in map(name_key, options.keep)
    if wishes.rival and not is_feature and table.find(wishes.rival):
        options = replace(options, ignore=(*options.ignore, wishes.rival))
    needs_events = needs_events and options.events is None
    scan = join_news(scan_stream(table, options, needs_events=needs_events, wait=asked.given(options).wait))
    extras = read_extras(scan.reader, wishes)
    history = scan.sound_history()
    as_of = None
    if asked.as_of is not None and len(history.time):
        as_of = read_moment(asked.as_of, options.spell("as_of"), options, Stream(history, table.rows, scan.schema))
    durations = asked.fitted(history, options, as_of)
    refuse_leaks(scan, durations.horizon, history)
    return Study(scan, durations, as_of, extras)
