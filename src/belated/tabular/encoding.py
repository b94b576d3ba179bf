"""From raw columns to numbers that distances and linear models can use."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.data.features import Features

# A text column's commonest categories get a column each. If it has more, their event rates make one more column.
MAX_INDICATORS = 16
_FOLDS = 5
_PRIOR_ROWS = 10.0
_MISSING_CODE = -1.0


class Encoder(NamedTuple):
    """Numbers are centred and their tails pulled in by arcsinh; a gap becomes the median, and is marked."""

    numeric: Annotated[np.ndarray, "numeric"]
    medians: Annotated[np.ndarray, "numeric"]
    spreads: Annotated[np.ndarray, "numeric"]
    marked: Annotated[np.ndarray, "marks"]
    marked_codes: Annotated[np.ndarray, "marks"]  # NaN marks a gap
    rated: Annotated[np.ndarray, "rates"]  # sorted by column, then by code
    rated_codes: Annotated[np.ndarray, "rates"]
    rates: Annotated[np.ndarray, "rates"]
    centres: Annotated[np.ndarray, "columns"]
    scales: Annotated[np.ndarray, "columns"]

    @classmethod
    def fit(cls, features: Features, y: np.ndarray, random: np.random.RandomState) -> tuple[Self, np.ndarray]:
        """The encoder, and the training rows encoded, each without the help of its own label."""
        X, is_text = features.values, np.array(features.spec.is_text)
        numeric = np.flatnonzero(~is_text & ~np.isnan(X).all(axis=0))
        medians = np.nanmedian(X[:, numeric], axis=0) if len(numeric) else np.zeros(0)
        spreads = np.array(
            [_usual_size(X[:, column] - median) for column, median in zip(numeric, medians, strict=True)]
        )
        marks = [(column, np.nan) for column in numeric if np.isnan(X[:, column]).any()]
        rates, held_out = [np.zeros((0, 3))], []
        for column in np.flatnonzero(is_text):
            codes, places, counts = np.unique(_codes(X[:, column]), return_inverse=True, return_counts=True)
            common = np.argsort(-counts, kind="stable")[: 1 if len(codes) == 2 else MAX_INDICATORS]
            marks += [(column, np.nan if code < 0 else code) for code in codes[common][counts[common] > 1]]
            if len(codes) > MAX_INDICATORS:
                rates.append(np.c_[np.full(len(codes), column), codes, _excess_rates(places, y, len(codes))])
                held_out.append(_held_out_rates(places, y, random))
        unscaled = cls(
            numeric * 1.0, medians, spreads, *np.array(marks).reshape(-1, 2).T, *np.vstack(rates).T, *np.zeros((2, 0))
        )
        rows = np.column_stack([unscaled._plain_columns(X), *held_out])
        scales = rows.std(axis=0)
        # A rare mark must not outweigh all else in a distance, as it would at unit variance.
        scales[len(numeric) : len(numeric) + len(marks)] = 0.5
        encoder = unscaled._replace(centres=rows.mean(axis=0), scales=np.where(scales > 1e-9, scales, np.inf))
        return encoder, (rows - encoder.centres) / encoder.scales

    def transform(self, X: np.ndarray) -> np.ndarray:
        rates = []
        for column in np.unique(self.rated):
            known, codes = self.rated_codes[self.rated == column], _codes(X[:, int(column)])
            places = np.searchsorted(known[:-1], codes)
            rates.append(np.where(known[places] == codes, self.rates[self.rated == column][places], 0.0))
        return (np.column_stack([self._plain_columns(X), *rates]) - self.centres) / self.scales

    def _plain_columns(self, X: np.ndarray) -> np.ndarray:
        cells = X[:, self.marked.astype(int)]
        numbers = np.nan_to_num(np.arcsinh((X[:, self.numeric.astype(int)] - self.medians) / self.spreads))
        marks = (cells == self.marked_codes) | (np.isnan(cells) & np.isnan(self.marked_codes))
        columns = np.c_[numbers, marks]
        return columns if columns.shape[1] else np.zeros((len(X), 1))


def _usual_size(deviations: np.ndarray) -> float:
    """The upper quartile of those that are not 0: no tail moves it, and it suits a mostly constant column."""
    sizes = abs(deviations[abs(deviations) > 0])
    return float(np.quantile(sizes, 0.75, method="lower")) if len(sizes) else np.inf


def _codes(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=_MISSING_CODE)


def _excess_rates(places: np.ndarray, y: np.ndarray, n_categories: int) -> np.ndarray:
    """Each category's event rate above the table's, shrunk towards 0."""
    excess = np.bincount(places, y - y.mean(), n_categories)
    return excess / (np.bincount(places, minlength=n_categories) + _PRIOR_ROWS)


def _held_out_rates(places: np.ndarray, y: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    rates, folds = np.empty(len(y)), random.permutation(len(y)) % _FOLDS
    for fold in range(_FOLDS):
        rates[folds == fold] = _excess_rates(places[folds != fold], y[folds != fold], places.max() + 1)[
            places[folds == fold]
        ]
    return rates
