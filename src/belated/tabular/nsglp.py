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
from belated.tabular.base import BinaryClassifier, one_blas_thread, standard_scale
from belated.tabular.neighbours import nearest

_GRAPH_NEIGHBOURS = 5
_CANDIDATES = 20  # a row is coded over its nearest rows only; the rest would get no weight
_ROUNDS = 100


class Propagated(NamedTuple):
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
    """

    def __init__(self, *, sparsity: float = 0.05, alpha: float = 0.8, pos_label: Any = None) -> None:
        self.sparsity = sparsity
        self.alpha = alpha
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """`unlabelled` rows join the graph, as the test rows do in the paper."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        require_number("sparsity", self.sparsity, 0, 1, ends=False)
        require_number("alpha", self.alpha, 0, 1, ends=False)
        is_positive, (centres, scales) = self._find_positives(y), standard_scale(X)
        positives, negatives = X[is_positive], X[~is_positive]
        negatives = negatives[np.argsort(_laplacian_scores((negatives - centres) / scales))[: len(positives)]]
        rows = np.vstack([positives, negatives, X[:0] if unlabelled is None else self._check_rows(unlabelled)])
        atoms = normalize((rows - centres) / scales)
        with one_blas_thread():
            links = self._codes(atoms, atoms, np.arange(len(atoms)))
        links = links + links.T
        scale = sparse.diags_array(1 / np.sqrt(links.sum(axis=1) + 1e-12))
        links, seeds = scale @ links @ scale, np.zeros((len(atoms), 2))
        seeds[: len(positives), 1] = seeds[len(positives) : len(positives) + len(negatives), 0] = 1
        spread = seeds
        for _ in range(_ROUNDS):
            spread = self.alpha * (links @ spread) + (1 - self.alpha) * seeds
        self.state_ = Propagated(centres, scales, atoms, (spread[:, 1] + 1e-12) / (spread.sum(axis=1) + 2e-12))
        return self

    def _chance(self, X: np.ndarray) -> np.ndarray:
        centres, scales, atoms, chances = self.state_
        codes = self._codes(normalize((X - centres) / scales), atoms, None)
        return (codes @ chances + 1e-12) / (codes.sum(axis=1) + 2e-12)

    def _codes(self, rows: np.ndarray, atoms: np.ndarray, own: np.ndarray | None) -> sparse.csr_array:
        candidates, _ = nearest(rows, atoms, min(_CANDIDATES, len(atoms) - 1), own)
        options = {"alphas": [self.sparsity / atoms.shape[1]], "positive": True, "check_input": False, "tol": 1e-3}
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # among near-copies, any split of the weight will do
            codes = [
                lasso_path(atoms[near].T, row.copy(), precompute=False, **options)[1][:, 0]
                for row, near in zip(rows, candidates, strict=True)
            ]
        starts = np.arange(len(rows) + 1) * candidates.shape[1]
        return sparse.csr_array((np.ravel(codes), candidates.ravel(), starts), (len(rows), len(atoms)))


def _laplacian_scores(X: np.ndarray) -> np.ndarray:
    """How far each row is from its neighbours on a heat-kernel graph, beside its distance from the centre."""
    _, distances = nearest(X, X, min(_GRAPH_NEIGHBOURS, len(X) - 1), np.arange(len(X)))
    squares = distances**2
    heat = np.exp(-squares / (squares.sum() / max(squares.size, 1) + 1e-12)) + 1e-300
    return (heat * squares).sum(axis=1) / (heat.sum(axis=1) * np.square(X - X.mean(axis=0)).sum(axis=1) + 1e-305)
