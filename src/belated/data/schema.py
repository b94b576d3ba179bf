"""The schema: what each column holds and how it is spelt. The first data decides it, and it is saved."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from belated.data.features import FeatureSpec, require_feature_count
from belated.data.options import DECIMAL_MARKS, Options
from belated.data.outcomes import OutcomeKinds
from belated.data.words import name_key, word_key
from belated.errors import InputError


class Kind(StrEnum):
    """What a column holds."""

    EMPTY = "empty"  # only gaps so far; to a learner, a number
    NUMBER = "number"
    YES_NO = "yes/no"  # a number, in which yes and no may stand for 1 and 0
    TEXT = "text"
    TIME = "time"  # as a feature, days since 1970


@dataclass(frozen=True)
class Column:
    """One column of a schema. A spelling is None until some data has shown it.

    Attributes:
        gaps: Its own spellings of a gap: those that the user named, and placeholders such as -1 for "no event".
        words: While it has held only words such as "no" or "unknown", which leave its kind open: those words.
        unit: What is written after its numbers, such as "kg".
        time_unit, time_origin: How to read a time that is a number; the origin is in Unix seconds.
        has_time_of_day: Whether its times are more than dates.
        released_codes: In a column from a file of format version 1, the categories' codes as that release made them.
    """

    name: str
    kind: Kind = Kind.EMPTY
    gaps: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    time_unit: str | None = None
    time_origin: float = 0.0
    has_time_of_day: bool | None = None
    released_codes: frozenset[float] = frozenset()

    @classmethod
    def named(cls, name: str, options: Options, kind: Kind = Kind.EMPTY) -> Column:
        """A column that has shown nothing yet."""
        decimal = DECIMAL_MARKS.get(options.decimal or "")
        return cls(name, kind, decimal=decimal, date_order=options.date_order).with_gaps(options.gaps_of(name))

    @property
    def is_open(self) -> bool:
        """Whether more data could still change its kind."""
        return self.kind == Kind.EMPTY or bool(self.words)

    def with_gaps(self, spellings: Iterable[str]) -> Column:
        gaps = tuple(dict.fromkeys([*self.gaps, *map(word_key, spellings)]))
        return self if gaps == self.gaps else replace(self, gaps=gaps)

    def as_document(self) -> dict[str, Any]:
        return asdict(self) | {"released_codes": sorted(map(int, self.released_codes))}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Column:
        typed = {
            "name": str(document["name"]),
            "kind": Kind(document["kind"]),
            "gaps": tuple(map(str, document["gaps"])),
            "words": tuple(map(str, document["words"])),
            "time_origin": float(document["time_origin"]),
            "released_codes": frozenset(map(float, document["released_codes"])),
        }
        return cls(**{**document, **typed})


@dataclass(frozen=True)
class Schema:
    """The columns of a stream or a table. It never changes: reading gives the schema as it would then be.

    Attributes:
        roles: The columns that are no features, by role: time, event_time, label, delay, outcome, id, target,
            weight or group; and events_outcome, which is in the table of events.
        ignored: The names of the columns that the user left out.
        preset: The known layout that the files have, if any.
    """

    features: tuple[Column, ...] = ()
    roles: Mapping[str, Column] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    preset: str | None = None
    outcomes: OutcomeKinds = field(default_factory=OutcomeKinds)

    @classmethod
    def of_spec(cls, spec: FeatureSpec) -> Schema:
        """The schema of features that were computed, and not read."""
        kinds = (Kind.TEXT if is_text else Kind.NUMBER for is_text in spec.is_text)
        return cls(tuple(map(Column, spec.names, kinds, strict=True)))

    @cached_property
    def spec(self) -> FeatureSpec:
        names = tuple(column.name for column in self.features)
        return FeatureSpec(names, tuple(column.kind == Kind.TEXT for column in self.features))

    @cached_property
    def places(self) -> dict[str, int]:
        """Each feature's place, by the `name_key` of its name."""
        return {name_key(column.name): place for place, column in enumerate(self.features)}

    def with_role(self, role: str, column: Column) -> Schema:
        return self if self.roles.get(role) == column else replace(self, roles={**self.roles, role: column})

    def with_named_outcomes(self, options: Options) -> Schema:
        outcomes = self.outcomes.naming(options, has_started=bool(self.features))
        return self if outcomes == self.outcomes else replace(self, outcomes=outcomes)

    def with_features(self, features: Iterable[Column]) -> Schema:
        features = tuple(features)
        return self if features == self.features else replace(self, features=features)

    def naming(self, names: Iterable[Any], options: Options) -> Schema:
        """This schema with features of these names, which have shown nothing yet."""
        names = list(map(str, names))
        require_feature_count(len(names))
        keys = set(map(name_key, names))
        if len(keys) < len(names):
            raise InputError("Two features have names that differ only in letter case or spacing. Rename one.")
        for name in options.text:
            if name_key(name) not in keys:
                raise InputError(f"{options.spell('text')} names {name!r}, which is not a feature.")
        text = set(map(name_key, options.text))
        kinds = (Kind.TEXT if name_key(name) in text else Kind.EMPTY for name in names)
        return self.with_features(Column.named(name, options, kind) for name, kind in zip(names, kinds, strict=True))

    def as_document(self) -> dict[str, Any]:
        """The schema as the JSON of a saved file holds it."""
        return {
            "features": [column.as_document() for column in self.features],
            "roles": {role: column.as_document() for role, column in self.roles.items()},
            "ignored": self.ignored,
            "preset": self.preset,
            "outcomes": asdict(self.outcomes),
        }

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Schema:
        if document["features"]:
            require_feature_count(len(document["features"]))
        return cls(
            tuple(map(Column.from_document, document["features"])),
            {role: Column.from_document(column) for role, column in document["roles"].items()},
            tuple(map(str, document["ignored"])),
            document["preset"],
            OutcomeKinds(**{way: tuple(map(str, names)) for way, names in document["outcomes"].items()}),
        )
