"""What the user says about how to read their data."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from belated.data.words import as_text, name_key
from belated.errors import require_choice

DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy", "ymd")
TIME_UNITS = ("s", "ms", "us", "ns", "days")
_LISTS = frozenset({"text", "missing", "ignore", "keep", "positive", "closed", "open"})


class Advice(NamedTuple):
    """An option that would cure a problem, its value, and a clause that says when to give it."""

    option: str
    value: str
    when: str = ""


@dataclass(frozen=True)
class Options:
    """The reading options of a command or a Python call. None leaves a choice to the data, or to a saved schema.

    Attributes:
        events, retract: Tables of outcomes and of retractions, as paths or frames.
        missing: More spellings of a gap. One of the form COL=VALUE holds for that column alone.
        header: Whether the first row of the table holds names.
        sets_aside: Whether bad rows are left out, rather than refused.
        keywords: The options that a Python caller can give; None on the command line.
        like_a_file: Whether times are doubted as a file's are. Those given to `replay` or a monitor are trusted more.
    """

    time: str | None = None
    event_time: str | None = None
    label: str | None = None
    delay: str | None = None
    outcome: str | None = None
    positive: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    events: Any = field(default=None, compare=False)
    retract: Any = field(default=None, compare=False)
    id: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    preset: str | None = None
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    time_unit: str | None = None
    time_origin: str | None = None
    sheet: str | None = None
    header: bool | None = None
    sets_aside: bool = False
    keywords: tuple[str, ...] | None = None
    like_a_file: bool = True

    def __post_init__(self) -> None:
        for name, choices in (("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS), ("time_unit", TIME_UNITS)):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)

    @classmethod
    def from_python(cls, like_a_file: bool = False, **given: Any) -> Options:
        """The options that a caller's keywords give, where one name may stand for a list of them."""
        for name in given.keys() & _LISTS:
            given[name] = () if given[name] is None and name != "missing" else given[name]
            is_list = isinstance(given[name], Collection) and not isinstance(given[name], str)
            given[name] = tuple(map(as_text, given[name] if is_list else [given[name]]))
        if given.get("time_origin") is not None:
            given["time_origin"] = str(given["time_origin"])
        return cls(**given, keywords=tuple(given), like_a_file=like_a_file)

    @property
    def is_command(self) -> bool:
        return self.keywords is None

    def offers(self, option: str) -> bool:
        """Whether this user can give an option."""
        return self.keywords is None or option in self.keywords

    def gaps_of(self, column: str) -> list[str]:
        """The spellings in `missing` that hold for a column."""
        gaps = []
        for spelling in self.missing:
            name, equals, value = spelling.rpartition("=")
            if not (equals and name):
                gaps.append(spelling)
            elif name_key(name) == name_key(column):
                gaps.append(value)
        return gaps

    def spell(self, option: str, value: str | None = None) -> str:
        """An option as this user would write it."""
        takes_list = option in _LISTS
        if not self.is_command:
            return option if value is None else f"{option}={[value] if takes_list else value!r}"
        flag = f"--{option.replace('_', '-')}"
        return flag if value is None else f"{flag} {repr(value) if takes_list else value}"

    def advise(self, *advice: Advice, otherwise: str = "Correct it") -> str:
        """A cure: `otherwise`, or any of the options that this user can give."""
        usable = [each for each in advice if self.offers(each.option)]
        ways = ", or ".join(f"{self.spell(each.option, each.value)} {each.when}".strip() for each in usable)
        if not ways:
            return f"{otherwise or 'Convert the column first'}."
        return f"{otherwise}, or give {ways}." if otherwise else f"Give {ways}."
