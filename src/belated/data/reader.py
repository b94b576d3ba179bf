"""The one reading: a raw table's columns as numbers, categories and ids, by a schema that it fills in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from belated.data import scratch
from belated.data.categories import code_in
from belated.data.numbers import read_numbers
from belated.data.options import DECIMAL_MARKS, Advice, Options
from belated.data.problems import NestedCellError, Problem
from belated.data.raw import Cells, RawColumn, RawTable, Unreadable
from belated.data.schema import Column, Kind, Schema
from belated.data.shapes import Shapes
from belated.data.survey import Survey
from belated.data.wording import counted
from belated.data.words import GAPS_AMONG_FIGURES, TRUTHS, as_text, name_key

_LONGEST_SHOWN = 80  # characters of a cell
# So many first numbers tell whether a column has fractions, and so has shown its decimal mark.
_GLANCE = 1_000
# A hint compares a name with every column's, which would take minutes for a wide file that lacks them all.
_MOST_HINTS = 20
_MARK_NAMES = {mark: name for name, mark in DECIMAL_MARKS.items()}


class _Shown(NamedTuple):
    """The decimal marks or date orders that a table's columns show; and those that differ from a column's saved one."""

    all: set[str]
    changed: set[str]


class Reader:
    """Reads the columns of one table. A cell that does not fit becomes a gap and a problem; `finish` acts on those.

    Args:
        saved: The schema so far. It settles the spellings that this table leaves open.
        besides: Columns that a Python caller gives apart from the table, and that may show a spelling too.
    """

    def __init__(self, table: RawTable, options: Options, saved: Schema, besides: Sequence[RawColumn] = ()) -> None:
        self.table = table
        self.options = options
        self.problems = list(table.problems)
        self.notes = list(table.notes)
        self._saved = {name_key(column.name): column for column in (*saved.features, *saved.roles.values())}
        self._columns = [*table.columns, *besides]
        self._surveys: dict[RawColumn, Survey] = {}
        self._saved_spellings = {
            spelling: {getattr(column, spelling) for column in self._saved.values()} - {None}
            for spelling in ("decimal", "date_order")
        }
        self._shown: dict[str, _Shown] = {}

    def survey(self, raw: RawColumn) -> Survey:
        if raw not in self._surveys:
            self.release()
            self._surveys[raw] = Survey(raw.cells)
        return self._surveys[raw]

    def spilled(self, values: np.ndarray) -> np.ndarray:
        """What was read from a column. Of a table on disk, it goes there too, and the memory that it took is freed."""
        self.release()
        return scratch.spilled(values, self.table.is_on_disk)

    def release(self) -> None:
        """Free the memory that reading has taken so far, if the table is on disk."""
        if self.table.origins:
            self.table.origins.close()
            self._surveys.clear()
            scratch.evict()

    def is_deciding(self, raw: RawColumn) -> bool:
        """Whether no earlier data has settled the column's kind."""
        saved = self._saved.get(name_key(raw.name))
        return saved is None or saved.is_open

    def require(self, name: str, cure: str) -> RawColumn | None:
        """The one column of this name; or None, and a problem."""
        raw = self.table.find(name)
        if raw is None:
            if len(self.problems) < _MOST_HINTS:
                cure = f"{cure} {self.table.hint(name)}"
            self.problems.append(Problem(f"There is no column {name!r}.", cure, name))
        return raw

    def refuse(self, raw: RawColumn, is_bad: np.ndarray, reason: str, cure: str = "Correct it.") -> None:
        """Record a problem with a column's cells in some rows, if there are any. `reason` ends a sentence."""
        if is_bad.any():
            rows = self.table.rows[is_bad]
            fault = f"{self.holding(raw, is_bad)}, {reason}."
            self.problems.append(Problem(fault, cure, raw.name, rows, f"{raw.name}: {reason.removeprefix('which ')}"))

    def refuse_rows(self, is_bad: np.ndarray, fault: str, cure: str, column: str | None = None) -> None:
        """Record a problem with some rows as a whole, if there are any. `fault` says what such a row does."""
        if is_bad.any():
            rows = self.table.rows[is_bad]
            self.problems.append(Problem(f"{self.table.locate(int(rows[0]))} {fault}.", cure, column, rows, fault))

    def refuse_twins(self, raw: RawColumn) -> None:
        """A column with a role may share its name only with copies of itself."""
        for twin in self.table.repeats.get(name_key(raw.name), [])[1:]:
            if (self.texts(twin) != self.texts(raw)).any() and twin.name not in self.options.ignore:
                cure = self.options.advise(Advice("ignore", twin.name, "to use the first"), otherwise="Rename one")
                self.problems.append(Problem(f"The column name {raw.name!r} is repeated.", cure, raw.name))

    def refuse_column(self, raw: RawColumn, is_example: np.ndarray, reason: str, cure: str) -> None:
        """Record a problem that leaving rows out would not cure."""
        self.problems.append(Problem(f"{self.holding(raw, is_example)}, {reason}.", cure, raw.name))

    def refusals(self) -> list[Problem]:
        """The problems that stop the work: all of them, or all whose rows can't be set aside."""
        return [problem for problem in self.problems if not (self.options.sets_aside and len(problem.rows))]

    def finish(self, source: str = "") -> np.ndarray:
        """Which rows are sound. Raises the first problem, unless the user has bad rows set aside."""
        if refused := self.refusals():
            message = refused[0].describe(can_reject=self.options.is_command)
            if len(refused) > 1 and self.options.is_command and not source:
                message += f" belated check lists {counted(len(refused) - 1, 'more problem')}."
            raise refused[0].error(f"In {source}: {message}" if source else message)
        return self.sound_rows()

    def sound_rows(self, since: int = 0) -> np.ndarray:
        """Which rows no problem has named so far, or none after the first `since` problems."""
        if len(self.problems) <= since:
            return np.ones(len(self.table.rows), bool)
        return ~np.isin(self.table.rows, np.concatenate([problem.rows for problem in self.problems[since:]]))

    def texts(self, raw: RawColumn) -> np.ndarray:
        """The cells as they were written, less the spaces around them."""
        return raw.cells.map(as_text, object)

    def categories(self, raw: RawColumn, column: Column) -> np.ndarray:
        self.refuse_unreadable(raw)
        return raw.cells.map(partial(code_in, column), float)

    def numbers(self, raw: RawColumn, column: Column, cure: str | None = None) -> tuple[Column, np.ndarray]:
        """Finite numbers, and NaN for a gap; and the column, with its decimal mark if that has now been shown."""
        if (values := self.plain_numbers(raw, column)) is not None:
            if raw.mark and not column.decimal and (values[:_GLANCE] % 1 > 0).any():
                column = replace(column, decimal=raw.mark)
            if not raw.may_be_infinite:
                return column, values
            is_infinite = np.isinf(values)
        else:
            column, values, is_infinite = self._spelt_numbers(raw, column, cure)
        self.refuse(raw, is_infinite, "which is infinite", "Give a finite number, or leave the cell empty.")
        return column, np.where(is_infinite, np.nan, values) if is_infinite.any() else values

    def plain_numbers(self, raw: RawColumn, column: Column) -> np.ndarray | None:
        """The numbers that the source gave at once, if they are right for this column."""
        own_mark = DECIMAL_MARKS.get(self.options.decimal or "") or column.decimal
        expected = {own_mark} if own_mark else self._saved_spellings["decimal"]
        if raw.numbers is None or (raw.mark and expected - {raw.mark}):
            return None
        return without_gaps(raw.numbers, column)

    def marked_numbers(self, raw: RawColumn, survey: Survey, column: Column) -> tuple[Column, np.ndarray]:
        """Each of the survey's values as a number, or NaN; and the column, with its decimal mark."""
        numbers = survey.numbers
        shown = numbers.shown_marks()
        mark = DECIMAL_MARKS.get(self.options.decimal or "") or (shown.pop() if len(shown) == 1 else None)
        if numbers.is_open.any():
            mark = mark or self._settle_mark(raw, survey, column)
            is_contrary = numbers.proves("," if mark == "." else ".")[survey.cells.places]
            if mark is None:
                cure = self.options.advise(*(Advice("decimal", name) for name in DECIMAL_MARKS), otherwise="")
                is_open = numbers.is_open[survey.cells.places]
                self.refuse_column(raw, is_open, "which could have decimals or thousands", cure)
            else:
                self.refuse(raw, is_contrary, f"which has no decimal {_MARK_NAMES[mark]}, as its column has")
        if mark and not column.decimal:
            column = replace(column, decimal=mark)
        return column, without_gaps(numbers.read_with(mark or "."), column)

    def settle(self, spelling: str, column: Column, shown_by: Callable[[RawColumn], str | None]) -> str | None:
        """The decimal mark or date order of a column whose own cells leave it open.

        Other columns that show a change from the saved spelling come first, then the column's saved spelling, and
        last whatever all the others agree on.
        """
        if spelling not in self._shown:
            self._shown[spelling] = self._find_shown(spelling, shown_by)
        shown = self._shown[spelling]
        own = {getattr(column, spelling)} - {None}
        for candidates in (shown.changed, own, shown.all | self._saved_spellings[spelling]):
            if len(candidates) == 1:
                return next(iter(candidates))
        return None

    def refuse_unreadable(self, raw: RawColumn) -> np.ndarray:
        """Record the cells that hold no single value, and say which of the column's values they are."""
        values = raw.cells.values
        if Unreadable not in set(map(type, values)):
            return np.zeros(len(values), bool)
        is_unreadable = np.array([isinstance(value, Unreadable) for value in values])
        reason = values[int(is_unreadable.argmax())].reason
        cure = self.options.advise(Advice("ignore", raw.name, "to leave the column out"))
        if not self.options.is_command:
            cure = f"Each cell of the argument must be a string or a number. {cure}"
        self.refuse(raw, is_unreadable[raw.cells.places], reason, cure)
        self.problems[-1] = replace(self.problems[-1], error=NestedCellError)
        return is_unreadable

    def first_cell(self, raw: RawColumn, rows: np.ndarray) -> str:
        return as_text(raw.cell(int(rows.argmax())))[:_LONGEST_SHOWN]

    def holding(self, raw: RawColumn, rows: np.ndarray) -> str:
        """The start of a sentence about the first of some rows."""
        holds = f"{raw.name!r} holds {self.first_cell(raw, rows)!r}"
        if self.table.is_one_item:
            return holds
        return f"{self.table.locate(int(self.table.rows[rows.argmax()]))}, column {holds}"

    def _find_shown(self, spelling: str, shown_by: Callable[[RawColumn], str | None]) -> _Shown:
        shown = _Shown(set(), set())
        for raw in self._columns:
            if value := shown_by(raw):
                shown.all.add(value)
                if value != getattr(self._saved.get(name_key(raw.name)), spelling, None):
                    shown.changed.add(value)
        return shown

    def _spelt_numbers(self, raw: RawColumn, column: Column, cure: str | None) -> tuple[Column, np.ndarray, np.ndarray]:
        survey = Survey(_without_unit(raw.cells, column.unit)) if column.unit else self.survey(raw)
        column, values = self.marked_numbers(raw, survey, column)
        words = survey.words(~survey.numbers.is_number)
        is_infinite = survey.infinite(words) & ~survey.holding(words, column.gaps)
        is_word = ~(survey.numbers.is_number | is_infinite | self.refuse_unreadable(raw))
        for place, word in words.items():
            if word in GAPS_AMONG_FIGURES or word in column.gaps:
                is_word[place] = False
            elif word in TRUTHS and (column.kind == Kind.YES_NO or word in ("true", "false")):
                is_word[place] = False
                values[place] = TRUTHS[word]
        places = survey.cells.places
        if is_word.any():
            cure = cure or self._cure_for_word(raw, self.first_cell(raw, is_word[places]))
            self.refuse(raw, is_word[places], "which is not a number", cure)
        return column, values[places], is_infinite[places]

    def _cure_for_word(self, raw: RawColumn, word: str) -> str:
        as_gap = Advice("missing", word, "if it is a gap")
        if self.is_deciding(raw):
            return self.options.advise(as_gap, Advice("text", raw.name, "if the column holds categories"))
        as_text = self.options.spell("text", raw.name)
        return f"{self.options.advise(as_gap)} If the column holds categories, start again with {as_text}."

    def _settle_mark(self, raw: RawColumn, survey: Survey, column: Column) -> str | None:
        if survey.numbers.shown_marks():  # both, then
            return None
        if mark := self.settle("decimal", column, self._shown_mark):
            return mark
        # 1.234 is a fraction, unless semicolons between the cells hint at a land of decimal commas.
        has_points = (abs(survey.numbers.with_point) < abs(survey.numbers.with_comma)).any()
        has_commas = (abs(survey.numbers.with_point) > abs(survey.numbers.with_comma)).any()
        return "." if has_points and not has_commas and self.table.separator != ";" else None

    def _shown_mark(self, raw: RawColumn) -> str | None:
        """A column of text with the odd number shows nothing, nor does one whose source stores numbers as such."""
        if raw.moments is not None or (raw.numbers is not None and raw.mark is None):
            return None
        if (saved := self._saved.get(name_key(raw.name))) and saved.kind == Kind.TEXT and not saved.is_open:
            return None
        survey = self.survey(raw)
        marks = survey.numbers.shown_marks()
        is_word = ~survey.numbers.is_number
        is_word &= ~survey.holding(survey.words(is_word), GAPS_AMONG_FIGURES) if marks else is_word
        is_numeric = survey.counts[survey.numbers.is_number].sum() > survey.counts[is_word].sum()
        return marks.pop() if len(marks) == 1 and is_numeric else None


def without_gaps(numbers: np.ndarray, column: Column) -> np.ndarray:
    """The numbers, with NaN for the column's own gaps, such as -999, however they were spelt."""
    if not column.gaps:
        return numbers
    return np.where(np.isin(numbers, list(gap_numbers(column.gaps, column.decimal))), np.nan, numbers)


@lru_cache
def gap_numbers(gaps: tuple[str, ...], decimal: str | None) -> frozenset[float]:
    """The numbers among a column's spellings of a gap."""
    numbers = read_numbers(Shapes(gaps)).read_with(decimal or ".")
    return frozenset(numbers[~np.isnan(numbers)].tolist())


def _without_unit(cells: Cells, unit: str) -> Cells:
    ending = re.compile(rf"(?<=\d)\s*{re.escape(unit)}\s*$", re.IGNORECASE)
    return Cells([ending.sub("", cell) if isinstance(cell, str) else cell for cell in cells.values], cells.places)
