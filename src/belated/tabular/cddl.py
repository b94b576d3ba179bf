"""Cost-sensitive discriminative dictionary learning, after Jing, Ying, Zhang, Wu and Liu (2014)."""

import warnings
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from belated.errors import require_count, require_number
from belated.tabular.base import BinaryClassifier, one_blas_thread, standard_scale


class Dictionary(NamedTuple):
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
        X, y = validate_data(self, X, y, dtype=np.float64)
        require_count("n_atoms", self.n_atoms, 1, 1_000)
        require_count("max_iter", self.max_iter, 1, 1_000)
        require_number("sparsity", self.sparsity, 0, 1, ends=False)
        require_number("miss_cost", self.miss_cost, 0, np.inf, ends=False)
        is_positive, (centres, scales) = self._find_positives(y), standard_scale(X)
        rows = _lift((X - centres) / scales)
        classes = rows[~is_positive], rows[is_positive]
        with one_blas_thread():
            size = min(self.n_atoms, max(1, X.shape[1] // 2))
            parts = [np.linalg.svd(each, full_matrices=False)[2][:size] for each in classes]
            atoms, owners = np.vstack(parts), np.repeat([0.0, 1.0], [len(part) for part in parts])
            for _ in range(self.max_iter):
                atoms = self._update(atoms, owners, classes)
        self.state_, self.n_iter_ = Dictionary(centres, scales, atoms, owners), self.max_iter
        return self

    def _update(self, atoms: np.ndarray, owners: np.ndarray, classes: tuple[np.ndarray, ...]) -> np.ndarray:
        """The three error terms stack into one least-squares problem, both for the codes and for the atoms."""
        designs: list[np.ndarray] = []
        targets: list[np.ndarray] = []
        for label, (rows, cost) in enumerate(zip(classes, (1.0, self.miss_cost), strict=True)):
            masks = [np.ones(len(atoms)), owners == label, np.sqrt(cost) * (owners != label)]
            wanted = [rows, rows, np.zeros_like(rows)]
            codes = self._code(np.hstack(wanted), np.hstack([atoms * mask[:, None] for mask in masks]))
            designs, targets = designs + [codes * mask for mask in masks], targets + wanted
        design = np.vstack(designs)
        # The small pull towards the old atoms keeps one that no row used.
        gram = design.T @ design + 1e-6 * np.eye(len(atoms))
        return normalize(np.linalg.solve(gram, design.T @ np.vstack(targets) + 1e-6 * atoms))

    def _code(self, rows: np.ndarray, atoms: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the next round carries on from a rough code
            return sparse_encode(rows, atoms, algorithm="lasso_cd", alpha=self.sparsity, max_iter=100)

    def _chance(self, X: np.ndarray) -> np.ndarray:
        centres, scales, atoms, owners = self.state_
        rows = _lift((X - centres) / scales)
        codes = self._code(rows, atoms)
        negative, positive = (np.linalg.norm(rows - codes * (owners == label) @ atoms, axis=1) for label in (0, 1))
        return (negative + 1e-12) / (negative + positive + 2e-12)


def _lift(X: np.ndarray) -> np.ndarray:
    """Unit rows with a constant added, since atoms alone cannot tell a centred row from its mirror image."""
    return normalize(np.c_[X, np.full(len(X), np.sqrt(X.shape[1]))])
