"""Label propagation on a non-negative sparse graph, after Zhang, Jing and Wang (2017)."""

import warnings
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from belated.errors import require_number
from belated.tabular.base import BinaryClassifier, one_blas_thread, positive_share, standard_scale
from belated.tabular.neighbours import nearest

_GRAPH_NEIGHBOURS = 5
_CANDIDATES = 20  # a row is coded over its nearest rows only; the rest would get no weight
_ROUNDS = 100
_LASSO_TOLERANCE = 1e-3
# These keep divisions finite: for a row with no links, for rows that are all copies, and for a row far from all.
_LEAST_DEGREE = 1e-12
_LEAST_BANDWIDTH = 1e-12
_LEAST_HEAT = 1e-300
_LEAST_SPREAD = 1e-305
# The columns of the labels that are spread.
_NEGATIVE = 0
_POSITIVE = 1


class Propagated(NamedTuple):
    """The columns' scaling, the graph's rows at unit length, and the score that reached each of them."""

    centres: Annotated[np.ndarray, "columns"]
    scales: Annotated[np.ndarray, "columns"]
    atoms: Annotated[np.ndarray, "rows columns"]
    chances: Annotated[np.ndarray, "rows"]


class NSGLP(BinaryClassifier):
    """Undersample by Laplacian score, link the rows by sparse codes, and spread the labels along the links.

    Args:
        sparsity: The L1 penalty on a row's code.
        alpha: The share of a row's label that comes from its links.
        pos_label: The positive class; by default the rarer one.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> NSGLP().fit(X[:150], y[:150]).score(X[150:250], y[150:250]) > 0.8
    True
    """

    def __init__(self, *, sparsity: float = 0.05, alpha: float = 0.8, pos_label: Any = None) -> None:
        self.sparsity = sparsity
        self.alpha = alpha
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """Learn from rows of numbers and their two classes. Returns itself.

        Args:
            unlabelled: Rows that join the graph, as the test rows do in the paper.
        """
        X, y = validate_data(self, X, y, dtype=np.float64)
        require_number("sparsity", self.sparsity, 0, 1, ends=False)
        require_number("alpha", self.alpha, 0, 1, ends=False)
        is_positive = self._find_positives(y)
        centres, scales = standard_scale(X)
        positives = X[is_positive]
        negatives = X[~is_positive]
        most_typical_first = np.argsort(_laplacian_scores((negatives - centres) / scales))
        negatives = negatives[most_typical_first[: len(positives)]]
        rows = [positives, negatives]
        if unlabelled is not None:
            rows.append(self._check_rows(unlabelled))
        atoms = normalize((np.vstack(rows) - centres) / scales)

        labels = np.zeros((len(atoms), 2))
        labels[: len(positives), _POSITIVE] = 1
        labels[len(positives) : len(positives) + len(negatives), _NEGATIVE] = 1
        spread = self._propagate(labels, self._graph(atoms))
        self.state_ = Propagated(centres, scales, atoms, positive_share(spread[:, _POSITIVE], spread.sum(axis=1)))
        return self

    def _graph(self, atoms: np.ndarray) -> sparse.csr_array:
        """The rows' links, made symmetric and normalised by their degrees."""
        with one_blas_thread():
            codes = self._codes(atoms, atoms, np.arange(len(atoms)))
        links = codes + codes.T
        scale = sparse.diags_array(1 / np.sqrt(links.sum(axis=1) + _LEAST_DEGREE))
        return scale @ links @ scale

    def _propagate(self, labels: np.ndarray, links: sparse.csr_array) -> np.ndarray:
        spread = labels
        for _ in range(_ROUNDS):
            spread = self.alpha * (links @ spread) + (1 - self.alpha) * labels
        return spread

    def _chance(self, X: np.ndarray) -> np.ndarray:
        state = self.state_
        codes = self._codes(normalize((X - state.centres) / state.scales), state.atoms, None)
        return positive_share(codes @ state.chances, codes.sum(axis=1))

    def _codes(self, rows: np.ndarray, atoms: np.ndarray, own: np.ndarray | None) -> sparse.csr_array:
        """Each row's non-negative lasso code. `own` is each row's place among the atoms, which it may not use."""
        candidates, _ = nearest(rows, atoms, min(_CANDIDATES, len(atoms) - 1), own)
        penalty = self.sparsity / atoms.shape[1]
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # among near-copies, any split of the weight will do
            codes = [_lasso(atoms[near], row, penalty) for row, near in zip(rows, candidates, strict=True)]
        row_starts = np.arange(len(rows) + 1) * candidates.shape[1]
        return sparse.csr_array((np.ravel(codes), candidates.ravel(), row_starts), (len(rows), len(atoms)))


def _lasso(atoms: np.ndarray, row: np.ndarray, penalty: float) -> np.ndarray:
    _, coefficients, _ = lasso_path(
        atoms.T, row.copy(), alphas=[penalty], precompute=False, positive=True, check_input=False, tol=_LASSO_TOLERANCE
    )
    return coefficients[:, 0]


def _laplacian_scores(X: np.ndarray) -> np.ndarray:
    """How far each row is from its neighbours on a heat-kernel graph, beside its distance from the centre."""
    _, distances = nearest(X, X, min(_GRAPH_NEIGHBOURS, len(X) - 1), np.arange(len(X)))
    squares = distances**2
    bandwidth = squares.sum() / max(squares.size, 1) + _LEAST_BANDWIDTH
    heat = np.exp(-squares / bandwidth) + _LEAST_HEAT
    from_neighbours = (heat * squares).sum(axis=1)
    from_centre = heat.sum(axis=1) * np.square(X - X.mean(axis=0)).sum(axis=1)
    return from_neighbours / (from_centre + _LEAST_SPREAD)
