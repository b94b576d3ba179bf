"""The features of a live run: matched by name, and each a number or text by the first value that it shows."""

import math
from collections.abc import Collection, Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from belated.data.features import (
    Features,
    FeatureSpec,
    as_features,
    as_number,
    category_code,
    columns_of,
    name_key,
    require_feature_count,
)
from belated.errors import InputError


class Columns:
    """It never changes: reading gives the columns as they would be once those rows were accepted.

    Attributes:
        undecided: The places of the features that have only been missing. They count as numbers until then.
    """

    def __init__(self, schema: FeatureSpec, undecided: Iterable[int]) -> None:
        self.schema, self.names, self.undecided = schema, schema.names, frozenset(undecided)
        self._places = {name_key(name): place for place, name in enumerate(self.names)}
        if len(self._places) < len(self.names):
            raise InputError("Two features have names that differ only in letter case or spacing. Rename one.")
        self._readers = [category_code if is_text else float for is_text in schema.is_text]
        self._pick = itemgetter(*self.names, self.names[0])  # the extra one makes it give a tuple

    @classmethod
    def named(cls, names: Iterable[Any], text: Collection[str]) -> "Columns":
        names = tuple(map(str, names))
        require_feature_count(len(names))
        if unknown := [name for name in text if name not in names]:
            raise InputError(f"text names {unknown[0]!r}, which is not a feature.")
        undecided = [place for place, name in enumerate(names) if name not in text]
        return cls(FeatureSpec(names, tuple(name in text for name in names)), undecided)

    def read_row(self, features: Mapping[str, Any]) -> tuple["Columns", list[float]]:
        """A feature left out is missing. One that is not known is an error, since it may be a misspelling."""
        if len(features) == len(self.names) and not self.undecided:
            try:
                row = [read(cell) for read, cell in zip(self._readers, self._pick(features), strict=False)]
                if not (math.inf in row or -math.inf in row):
                    return self, row
            except (KeyError, TypeError, ValueError, OverflowError):
                pass
        return self._read_untidy_row(features)

    def read_rows(self, X: Any) -> tuple["Columns", np.ndarray]:
        """A frame needs every feature, in any order. An array needs them in this order."""
        if not isinstance(X, Features):
            X = self._convert(X)
        order = np.argsort(self._match(X.spec.names, need_all=True))
        values, is_text = np.ascontiguousarray(X.values[:, order]), np.array(X.spec.is_text)[order]
        shown = {place: bool(is_text[place]) for place in self.undecided if not np.isnan(values[:, place]).all()}
        return self._deciding(shown), values

    def _convert(self, X: Any) -> Features:
        if not hasattr(X, "columns"):
            X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
            if X.ndim != 2 or X.shape[1] != len(self.names):
                raise InputError(
                    f"X must have a column for each of the {len(self.names)} features, not shape {X.shape}."
                )
        names = tuple(columns_of(X)) if hasattr(X, "columns") else self.names
        places = self._match(names, need_all=True)
        kinds = [None if place in self.undecided else self.schema.is_text[place] for place in places]
        features = as_features(X, kinds=kinds)
        return Features(features.values, FeatureSpec(names, features.spec.is_text))

    def _read_untidy_row(self, features: Mapping[str, Any]) -> tuple["Columns", list[float]]:
        row, shown = [math.nan] * len(self.names), {}
        for place, (name, cell) in zip(self._match(features.keys(), need_all=False), features.items(), strict=True):
            number = category_code(cell) if self.schema.is_text[place] else as_number(cell)
            if place in self.undecided and (isinstance(cell, str) if number is None else not math.isnan(number)):
                shown[place], number = number is None, category_code(cell) if number is None else number
            if number is None or math.isinf(number):
                raise InputError(
                    f"The feature {name!r} must be a finite number or missing, not {cell!r}. "
                    f"If it holds categories, start the monitor with text=[{name!r}]."
                )
            row[place] = number
        return self._deciding(shown), row

    def _match(self, names: Collection[Any], need_all: bool) -> list[int]:
        places = [self._places.get(name_key(str(name)), -1) for name in names]
        if -1 in places or len(set(places)) < len(places):
            name = next(name for name, place in zip(names, places, strict=True) if place < 0 or places.count(place) > 1)
            raise InputError(f"The feature {name!r} is unknown or repeated. The features are: {', '.join(self.names)}.")
        if need_all and len(places) < len(self.names):
            name = next(name for place, name in enumerate(self.names) if place not in places)
            raise InputError(f"There is no column {name!r}. Add it, empty if need be.")
        return places

    def _deciding(self, is_text: dict[int, bool]) -> "Columns":
        if not is_text:
            return self
        kinds = tuple(is_text.get(place, kind) for place, kind in enumerate(self.schema.is_text))
        return Columns(FeatureSpec(self.names, kinds), self.undecided - set(is_text))
