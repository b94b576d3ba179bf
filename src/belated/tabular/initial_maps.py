"""The maps that LMNN can be told to start from, under metric-learn's names."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from belated.errors import InputError

NAMED_MAPS = ("auto", "pca", "lda", "identity", "random")


def named_map(
    name: str, X: np.ndarray, classes: np.ndarray, n_components: int, random: np.random.RandomState
) -> np.ndarray:
    """One of `NAMED_MAPS`, as (n_components, n_features). Rows that the data can't give are zeros.

    >>> named_map("identity", np.zeros((4, 3)), np.array([0, 0, 1, 1]), 2, np.random.RandomState(0)).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    n_rows, n_features = X.shape
    n_discriminants = min(int(classes.max()), n_features)
    if name == "auto":
        name = _best_suited(n_components, n_discriminants, min(n_rows, n_features))
    if name == "identity":
        return np.eye(n_components, n_features)
    if name == "random":
        return random.standard_normal((n_components, n_features))
    if name == "pca":
        directions = PCA(min(n_components, n_rows), svd_solver="full").fit(X).components_
    else:
        directions = LinearDiscriminantAnalysis().fit(X, classes).scalings_.T[:n_components]
    return np.vstack([directions, np.zeros((n_components - len(directions), n_features))])


def given_map(init: Any, n_features: int, n_components: int | None) -> np.ndarray:
    """A caller's own map, checked."""
    try:
        components = np.array(init, float)
    except TypeError, ValueError:
        raise InputError(f"init must be a name or an array of numbers, not {init!r}.") from None
    if components.ndim != 2 or components.shape[1] != n_features or not 1 <= len(components) <= n_features:
        raise InputError(
            f"init must have a column for each of the {n_features} features, and from 1 to {n_features} rows, "
            f"not shape {components.shape}."
        )
    if n_components not in (None, len(components)):
        raise InputError(f"init has {len(components)} rows, but n_components is {n_components}. Make them agree.")
    if not np.isfinite(components).all():
        raise InputError("init must hold finite numbers alone.")
    return components


def _best_suited(n_components: int, n_discriminants: int, n_principal_components: int) -> str:
    if n_components <= n_discriminants:
        return "lda"
    return "pca" if n_components < n_principal_components else "identity"
