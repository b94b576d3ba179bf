"""Cost-sensitive discriminative dictionary learning, after Jing, Ying, Zhang, Wu and Liu (2014)."""

import warnings
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from belated.errors import require_count, require_number
from belated.tabular.base import BinaryClassifier, one_blas_thread, positive_share, standard_scale

# A small pull towards the old atoms keeps one that no row used.
_PULL_TO_OLD_ATOMS = 1e-6
_LASSO_STEPS = 100


class Dictionary(NamedTuple):
    """The columns' scaling, the atoms of both classes, and which of them are the positive class's."""

    centres: Annotated[np.ndarray, "columns"]
    scales: Annotated[np.ndarray, "columns"]
    atoms: Annotated[np.ndarray, "atoms columns_and_constant"]
    is_positive: Annotated[np.ndarray, "atoms"]


class CDDL(BinaryClassifier):
    """Learn a sub-dictionary for each class, and predict the class whose atoms rebuild a row better.

    Args:
        n_atoms: The most atoms of each class.
        sparsity: The L1 penalty on a row's code.
        miss_cost: The cost of a positive's energy in the negative atoms; the reverse costs 1.
        max_iter: The rounds of coding and updating.
        pos_label: The positive class; by default the rarer one.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> CDDL().fit(X[:150], y[:150]).score(X[150:250], y[150:250]) > 0.8
    True
    """

    def __init__(
        self,
        *,
        n_atoms: int = 8,
        sparsity: float = 0.05,
        miss_cost: float = 5.0,
        max_iter: int = 5,
        pos_label: Any = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.sparsity = sparsity
        self.miss_cost = miss_cost
        self.max_iter = max_iter
        self.pos_label = pos_label

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows of numbers and their two classes. Returns itself."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        require_count("n_atoms", self.n_atoms, 1, 1_000)
        require_count("max_iter", self.max_iter, 1, 1_000)
        require_number("sparsity", self.sparsity, 0, 1, ends=False)
        require_number("miss_cost", self.miss_cost, 0, np.inf, ends=False)
        is_positive = self._find_positives(y)
        centres, scales = standard_scale(X)
        rows = _lift((X - centres) / scales)
        rows_by_class = [rows[~is_positive], rows[is_positive]]
        # A class with an atom for each column would rebuild any row.
        n_atoms = min(self.n_atoms, max(1, X.shape[1] // 2))
        with one_blas_thread():
            atoms_by_class = [np.linalg.svd(each, full_matrices=False).Vh[:n_atoms] for each in rows_by_class]
            atoms = np.vstack(atoms_by_class)
            atom_classes = np.repeat([0.0, 1.0], [len(each) for each in atoms_by_class])
            for _ in range(self.max_iter):
                atoms = self._update(atoms, atom_classes, rows_by_class)
        self.state_ = Dictionary(centres, scales, atoms, atom_classes)
        self.n_iter_ = self.max_iter
        return self

    def _update(self, atoms: np.ndarray, atom_classes: np.ndarray, rows_by_class: list[np.ndarray]) -> np.ndarray:
        """The three error terms stack into one least-squares problem, both for the codes and for the atoms."""
        designs: list[np.ndarray] = []
        targets: list[np.ndarray] = []
        for label, rows in enumerate(rows_by_class):
            cost = self.miss_cost if label else 1.0
            # All the atoms should rebuild a row, and so should its own class's; the other class's should give nothing.
            masks = [np.ones(len(atoms)), atom_classes == label, np.sqrt(cost) * (atom_classes != label)]
            wanted = [rows, rows, np.zeros_like(rows)]
            codes = self._code(np.hstack(wanted), np.hstack([atoms * mask[:, None] for mask in masks]))
            designs += [codes * mask for mask in masks]
            targets += wanted
        design = np.vstack(designs)
        gram = design.T @ design + _PULL_TO_OLD_ATOMS * np.eye(len(atoms))
        moments = design.T @ np.vstack(targets) + _PULL_TO_OLD_ATOMS * atoms
        return normalize(np.linalg.solve(gram, moments))

    def _code(self, rows: np.ndarray, atoms: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the next round carries on from a rough code
            return sparse_encode(rows, atoms, algorithm="lasso_cd", alpha=self.sparsity, max_iter=_LASSO_STEPS)

    def _chance(self, X: np.ndarray) -> np.ndarray:
        state = self.state_
        rows = _lift((X - state.centres) / state.scales)
        codes = self._code(rows, state.atoms)

        def error_of(label: int) -> np.ndarray:
            rebuilt = codes * (state.is_positive == label) @ state.atoms
            return np.linalg.norm(rows - rebuilt, axis=1)

        # The negative atoms' failure is the evidence for the positive class.
        negative_error = error_of(0)
        return positive_share(negative_error, negative_error + error_of(1))


def _lift(X: np.ndarray) -> np.ndarray:
    """Unit rows with a constant added, since atoms alone cannot tell a centred row from its mirror image."""
    constant = np.full(len(X), np.sqrt(X.shape[1]))
    return normalize(np.c_[X, constant])
