"""From raw columns to numbers that distances and linear models can use."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from belated.compiled import kernel, lanes, unrolled
from belated.data.features import Features
from belated.tabular.training import deal_folds

# A text column's commonest categories get a column each. If it has more, their event rates make one more column.
MOST_INDICATORS = 16
_FOLDS = 5
_PRIOR_ROWS = 10.0
_MISSING_CODE = -1.0
_FARTHEST = 1e150  # its square is still a float
# A rare mark must not outweigh all else in a distance, as it would at unit variance.
_SCALE_OF_A_MARK = 0.5


class Encoder(NamedTuple):
    """Numbers are centred and their tails pulled in by arcsinh; a gap becomes the median, and is marked.

    The encoded columns are the numbers, then the marks, then the rates. `numeric`, `marked` and `rated` hold the
    places of the raw columns.
    """

    numeric: Annotated[np.ndarray, "numeric"]
    medians: Annotated[np.ndarray, "numeric"]
    spreads: Annotated[np.ndarray, "numeric"]
    marked: Annotated[np.ndarray, "marks"]
    marked_codes: Annotated[np.ndarray, "marks"]  # NaN marks a gap
    rated: Annotated[np.ndarray, "rates"]  # a run for each column, sorted by code
    rated_codes: Annotated[np.ndarray, "rates"]
    rates: Annotated[np.ndarray, "rates"]
    centres: Annotated[np.ndarray, "columns"]
    scales: Annotated[np.ndarray, "columns"]

    @classmethod
    def fit(
        cls, features: Features, y: np.ndarray, groups: np.ndarray, random: np.random.RandomState
    ) -> tuple[Self, np.ndarray]:
        """The encoder, and the training rows encoded, each without the help of its own group's labels."""
        X = features.values
        order = _order_by_content(features)
        is_text = np.array(features.spec.is_text)[order]
        numeric = order[~is_text & ~np.isnan(X).all(axis=0)[order]]
        medians = np.array([np.nanmedian(X[:, column]) for column in numeric])
        spreads = [_usual_size(X[:, column] - median) for column, median in zip(numeric, medians, strict=True)]
        marks = [(column, np.nan) for column in numeric if np.isnan(X[:, column]).any()]
        rates = [np.zeros((0, 3))]
        held_out_rates = []
        for column in order[is_text]:
            codes, places, counts = np.unique(_codes(X[:, column]), return_inverse=True, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[: 1 if len(codes) == 2 else MOST_INDICATORS]
            marks += [(column, np.nan if code < 0 else code) for code in codes[commonest][counts[commonest] > 1]]
            if len(codes) > MOST_INDICATORS:
                excess_rates = _excess_rates(places, y, len(codes))
                rates.append(np.column_stack([np.full(len(codes), column), codes, excess_rates]))
                held_out_rates.append(_held_out_rates(places, y, deal_folds(y, groups, _FOLDS, random)))
        marked, marked_codes = np.array(marks).reshape(-1, 2).T
        rated, rated_codes, all_rates = np.vstack(rates).T
        unscaled = cls(
            numeric=numeric.astype(float),
            medians=medians,
            spreads=np.array(spreads),
            marked=marked,
            marked_codes=marked_codes,
            rated=rated,
            rated_codes=rated_codes,
            rates=all_rates,
            centres=np.zeros(0),
            scales=np.zeros(0),
        )
        rows = np.column_stack([unscaled._plain_columns(X), *held_out_rates])
        scales = rows.std(axis=0)
        scales[len(numeric) : len(numeric) + len(marks)] = _SCALE_OF_A_MARK
        encoder = unscaled._replace(centres=rows.mean(axis=0), scales=np.where(scales > 1e-9, scales, np.inf))
        return encoder, (rows - encoder.centres) / encoder.scales

    def transform(self, X: np.ndarray) -> np.ndarray:
        rates = []
        for column in self._rated_columns():
            is_own = self.rated == column
            known = self.rated_codes[is_own]
            codes = _codes(X[:, column])
            places = np.searchsorted(known[:-1], codes)
            rates.append(np.where(known[places] == codes, self.rates[is_own][places], 0.0))
        return (np.column_stack([self._plain_columns(X), *rates]) - self.centres) / self.scales

    def sources(self) -> np.ndarray:
        """The raw column that each encoded one comes from."""
        plain = np.concatenate([self.numeric, self.marked])
        return np.concatenate([plain if len(plain) else [0], self._rated_columns()]).astype(int)

    def _rated_columns(self) -> np.ndarray:
        is_first = np.diff(self.rated, prepend=-1) != 0
        return self.rated[is_first].astype(int)

    def _plain_columns(self, X: np.ndarray) -> np.ndarray:
        """The numbers and the marks; or a column of zeros, if there are none."""
        numbers = np.empty((len(X), lanes.padded(len(self.numeric))))
        _pull_in(np.require(X, float, ("C", "W")), self.numeric.astype(int), self.medians, self.spreads, numbers)
        cells = X[:, self.marked.astype(int)]
        marks = (cells == self.marked_codes) | (np.isnan(cells) & np.isnan(self.marked_codes))
        columns = np.column_stack([numbers[:, : len(self.numeric)], marks])
        return columns if columns.shape[1] else np.zeros((len(X), 1))


@kernel
@unrolled
def _pull_in(X: np.ndarray, columns: np.ndarray, medians: np.ndarray, spreads: np.ndarray, numbers: np.ndarray) -> None:
    """The arcsinh of each value's distance from its median, in spreads; and 0 for a gap."""
    for row in range(len(X)):
        for place, column in enumerate(columns):
            numbers[row, place] = (X[row, column] - medians[place]) / spreads[place]
        for start in range(0, len(columns), lanes.WIDTH):
            value = lanes.load(numbers[row], start)
            size = lanes.minimum(lanes.absolute(value), _FARTHEST)
            pulled_in = lanes.log(size + lanes.sqrt(size * size + 1))
            lanes.store(numbers[row], start, ((value > 0) - (value < 0)) * pulled_in)


def _order_by_content(features: Features) -> np.ndarray:
    """The columns in an order that neither their places, their names nor their units change."""
    ranks = [np.unique(values, return_inverse=True)[1].astype(">u4").tobytes() for values in features.values.T]
    return np.array(sorted(range(len(ranks)), key=lambda column: (ranks[column], features.spec.names[column])))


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


def _held_out_rates(places: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    rates = np.empty(len(y))
    for fold in np.unique(folds):
        is_out = folds == fold
        rates[is_out] = _excess_rates(places[~is_out], y[~is_out], places.max() + 1)[places[is_out]]
    return rates
