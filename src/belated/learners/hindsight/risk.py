"""The risk of an item: a curve for each feature plus small trees, all over the features' z-scores."""

from typing import NamedTuple

import numpy as np

from belated.compiled import Lanes, Record, inline, kernel, lanes
from belated.compiled.lanes import WIDTH, load, store, where

# Z-scores are clipped to this, which bounds the leverage of an outlier.
MAX_Z_SCORE = 4.0
# The rows of `scaling`. A feature's z-score is (arcsinh((x − origin) / unit) − centre) / |spread|.
# A negative spread marks a feature in which codes were found.
_ORIGIN, _UNIT, _CENTRE, _SPREAD = range(4)
# A feature is an amount if this quantile is not negative, which allows for a few refunds or errors.
_AMOUNT_SIGN_QUANTILE = 0.03
# Arcsinh is about linear within one unit of the origin, and logarithmic beyond. The unit is a quantile of the
# distances from the origin: a low one puts nearly all of an amount on a log scale, and a high one only the tails
# of any other feature.
_AMOUNT_UNIT_QUANTILE = 0.05
_SIGNED_UNIT_QUANTILE = 0.75
# A smaller spread is the rounding error of a constant feature.
_MIN_SPREAD = 1e-12

# A code stands for "unknown" and lies far from a feature's real values, as 0 or 9999 does among years. It is read
# as a missing value, since even a clipped z-score would have the leverage to flatten the feature's slope.
# Codes lie more than this many of the real values' standard deviations from their mean.
_CODE_Z_SCORE = 10.0
# Far values of more kinds than this are a real part of the feature.
_MAX_CODES = 4
# In fewer rows than this, a few ordinary values often lie far from the rest.
_MIN_ROWS_FOR_CODES = 200
# Codes are looked for only if they crush the scale: the standard deviation is this many interquartile ranges,
# where a normal feature's is 0.74.
_CRUSHED_SPREAD = 2.0

# A feature's curve is a sum of three basis functions of its z-score, each with its own slope.
N_BASES = 3
LINEAR, BEND, MISSING = range(N_BASES)
# The bend is |z|, less its mean for a normal z. It is scaled down so that the slopes' prior favours straight lines.
_BEND_CENTRE = 0.8
_BEND_SCALE = 0.6

N_TREES = 32
DEPTH = 4
N_LEAVES = 2**DEPTH
# Trees are complete: node n has the children 2n and 2n + 1, and the leaves are the nodes from N_LEAVES on.
# A row goes right if its z-score exceeds the threshold. An inner node's value is the mean of its rows' leaf values,
# and a tree's output is the leaf's value less the root's.
ROOT = 1
TREE = np.dtype(
    [("feature", np.uint64, N_LEAVES), ("threshold", np.float64, N_LEAVES), ("value", np.float64, 2 * N_LEAVES)]
)

# The columns of the parts that `Risk.assess` returns.
CURVES, TREES = range(2)


class Parameters(NamedTuple):
    """The arrays of a `Risk`, for kernels."""

    scaling: np.ndarray
    slopes: np.ndarray
    trees: np.ndarray


class Risk:
    """The part of the log-odds that depends on an item's features. It is about 0 for a typical item.

    Args:
        width: The length of a row of features, padded to whole lanes.
    """

    def __init__(self, width: int) -> None:
        self.scaling = np.zeros((4, width))
        self.scaling[[_UNIT, _SPREAD]] = 1
        self.slopes = np.zeros((N_BASES, width))
        self.trees = np.zeros(N_TREES, TREE)

    def rescale(self, sample: np.ndarray) -> None:
        """Fit the scaling to a sample of rows, in which NaN is a missing value.

        Amounts and counts get a log scale. Features of either sign keep theirs, with the tails compressed.
        Far codes for "unknown" are left out of a feature's centre and spread, and `assess` reads them as missing.
        """
        ordered = np.sort(sample.T, axis=1)
        origin, unit = _origin_and_unit(ordered)
        transformed = np.arcsinh((ordered - origin[:, None]) / unit[:, None])
        is_code = _find_codes(transformed)
        transformed[is_code] = np.nan
        centre, spread = _mean_and_deviation(transformed)
        spread = np.where(spread > _MIN_SPREAD, spread, 1.0)
        self.scaling[_ORIGIN] = origin
        self.scaling[_UNIT] = unit
        self.scaling[_CENTRE] = centre
        self.scaling[_SPREAD] = np.where(is_code.any(axis=1), -spread, spread)

    def parameters(self) -> Parameters:
        return Parameters(self.scaling, self.slopes, self.trees)

    def assess(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' z-scores, and their risk in two parts that add up to it: the columns CURVES and TREES."""
        z_scores = np.empty(rows.shape)
        parts = np.empty((len(rows), 2))
        _assess(self.parameters(), rows, z_scores, parts)
        return z_scores, parts

    def effects(self, rows: np.ndarray) -> np.ndarray:
        """Each feature's contribution to each row's risk."""
        z_scores, _ = self.assess(rows)
        effects = np.empty(rows.shape)
        _find_effects(self.slopes, self.trees, z_scores, effects)
        return effects


def _origin_and_unit(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's origin, which is 0 for an amount and otherwise the median, and its unit."""
    is_amount = _quantiles(ordered, _AMOUNT_SIGN_QUANTILE) >= 0
    median = _quantiles(ordered, 0.5)
    origin = np.where(is_amount | np.isnan(median), 0, median)
    distances = abs(ordered - origin[:, None])
    distances[distances < 1e-100] = np.nan  # values at the origin are left out, so that the unit is never 0
    unit_quantile = np.where(is_amount, _AMOUNT_UNIT_QUANTILE, _SIGNED_UNIT_QUANTILE)
    unit = _quantiles(np.sort(distances, axis=1), unit_quantile)
    return origin, np.where(np.isnan(unit), 1.0, unit)


def _find_codes(ordered: np.ndarray) -> np.ndarray:
    """A mask of the codes in each sorted row. They can be up to a quarter of its values, at either end.

    A feature whose middle half is a single value, such as a count that is mostly 0, has none.
    """
    _, spread = _mean_and_deviation(ordered)
    interquartile_range = _quantiles(ordered, 0.75) - _quantiles(ordered, 0.25)
    is_crushed = (interquartile_range > _MIN_SPREAD) & (spread > _CRUSHED_SPREAD * interquartile_range)
    is_code = np.zeros(ordered.shape, bool)
    for feature in np.flatnonzero(is_crushed):
        values = ordered[feature][~np.isnan(ordered[feature])]
        is_far = abs(values - np.median(values)) > spread[feature]
        candidates = np.unique(values[is_far])
        if len(values) < _MIN_ROWS_FOR_CODES or len(candidates) > _MAX_CODES:
            continue
        rest = values[~is_far]
        if (abs(candidates - rest.mean()) > _CODE_Z_SCORE * rest.std()).all():
            is_code[feature, : len(values)] = is_far
    return is_code


def _mean_and_deviation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and standard deviation, leaving out NaNs. Both are 0 for a row with nothing else."""
    is_known = ~np.isnan(values)
    counts = np.maximum(is_known.sum(axis=1), 1)
    mean = values.sum(axis=1, where=is_known) / counts
    variance = np.square(values - mean[:, None]).sum(axis=1, where=is_known) / counts
    return mean, np.sqrt(variance)


def _quantiles(ordered: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """A quantile of each sorted row, leaving out the NaNs at its end."""
    is_known = ~np.isnan(ordered)
    counts = np.where(is_known[:, -1], ordered.shape[1], is_known.argmin(axis=1))
    places = counts * share
    return ordered[np.arange(len(ordered)), places.astype(int)]


@inline
def basis(z: Lanes, which: int) -> Lanes:
    """The basis function LINEAR, BEND or MISSING of some z-scores. The first two are 0 for a missing value."""
    if which == MISSING:
        return 1 - lanes.present(z)
    value = z if which == LINEAR else _BEND_SCALE * (lanes.absolute(z) - _BEND_CENTRE)
    return where(lanes.present(z), value, 0.0)


@inline
def _z_scores(scaling: np.ndarray, x: Lanes, start: int) -> Lanes:
    """The z-scores of the values `x` of the features from `start` on. A missing value or a code gives NaN."""
    in_units = (x - load(scaling[_ORIGIN], start)) / load(scaling[_UNIT], start)
    size = lanes.minimum(lanes.absolute(in_units), 1e100)  # so that its square is finite
    arcsinh = where(in_units < 0, -1.0, 1.0) * lanes.log(size + lanes.sqrt(size * size + 1))
    spread = load(scaling[_SPREAD], start)
    z = (arcsinh - load(scaling[_CENTRE], start)) / lanes.absolute(spread)
    is_code = where(spread < 0, lanes.absolute(z) > _CODE_Z_SCORE, 0.0)
    clipped = lanes.minimum(lanes.maximum(z, -MAX_Z_SCORE), MAX_Z_SCORE)
    return where(lanes.present(x), where(is_code, np.nan, clipped), x)


@inline
def _curves(slopes: np.ndarray, z: Lanes, start: int) -> Lanes:
    """Those of the features from `start` on, at their z-scores."""
    curves = lanes.full(0.0)
    for which in range(N_BASES):
        curves += load(slopes[which], start) * basis(z, which)
    return curves


@inline
def assess_row(parameters: Parameters, row: np.ndarray, z_scores: np.ndarray) -> tuple[float, float]:
    """Fill in one row's z-scores, and give its risk from the curves and from the trees."""
    scaling, slopes, trees = parameters
    from_curves = lanes.full(0.0)
    for start in range(0, len(row), WIDTH):
        z = _z_scores(scaling, load(row, start), start)
        store(z_scores, start, z)
        from_curves += _curves(slopes, z, start)

    from_trees = 0.0
    for tree in trees:
        node = np.uint64(ROOT)
        for _ in range(DEPTH):
            node = _child(tree, node, z_scores)
        from_trees += tree.value[node] - tree.value[ROOT]
    return lanes.total(from_curves), from_trees


@kernel
def _assess(parameters: Parameters, rows: np.ndarray, z_scores: np.ndarray, parts: np.ndarray) -> None:
    for row in range(len(rows)):
        parts[row, CURVES], parts[row, TREES] = assess_row(parameters, rows[row], z_scores[row])


@kernel
def _find_effects(slopes: np.ndarray, trees: np.ndarray, z_scores: np.ndarray, effects: np.ndarray) -> None:
    """A feature's curve, and the change in value at each split on it along the row's paths."""
    for row in range(len(effects)):
        for start in range(0, effects.shape[1], WIDTH):
            store(effects[row], start, _curves(slopes, load(z_scores[row], start), start))
        for tree in trees:
            node = np.uint64(ROOT)
            for _ in range(DEPTH):
                child = _child(tree, node, z_scores[row])
                effects[row, tree.feature[node]] += tree.value[child] - tree.value[node]
                node = child


@inline
def _child(tree: Record, node: np.uint64, z_scores: np.ndarray) -> np.uint64:
    goes_right = np.uint64(z_scores[tree.feature[node]] > tree.threshold[node])
    return node + node + goes_right  # 2 * node would be signed, and slower as an index


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """The chance for some log-odds, which are clipped so that it is never exactly 0 or 1."""
    return 1 / (1 + np.exp(-np.minimum(np.maximum(log_odds, -700), 36)))
