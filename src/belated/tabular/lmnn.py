"""Large margin nearest neighbour, the metric learner."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from belated.errors import InputError, require_choice, require_count, require_number
from belated.tabular.base import encode_classes, one_blas_thread
from belated.tabular.initial_maps import NAMED_MAPS, given_map, named_map
from belated.tabular.margin import MAX_ANCHORS, RIDGES, fit_metric

_DEFAULT_MU = 0.5
_DEFAULT_TOL = 1e-3


class LMNN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map that pulls each row's nearest neighbours of its class close, and pushes other classes away.

    It has the settings and methods of metric-learn's LMNN too, so code written for that needs only a new import.

    Args:
        n_neighbors: The target neighbours of each row. A row of a smaller class has as many as there are.
        n_components: The dimension of the map's output; by default, that of its input.
        mu: The weight of the push; the pull has 1 − μ.
        init: Where the search starts. From "whitened" it reaches the minimum in a few steps. From "scaled" it moves
            away from standardised columns slowly, so a small `max_iter` regularises. It may also be "identity",
            "pca", "lda", "random", or an array of shape (n_components, n_features). "auto" is "lda" for fewer
            components than classes, "pca" for any other reduction, and else "identity".
        max_iter, tol: The search stops after so many steps, or when one gains less than this share of the loss.
        max_anchors: With more rows than this, the loss is estimated around a sample of them, so that time grows
            linearly with the rows. All rows still serve as neighbours and impostors.
        random_state: Draws that sample, and a random start.
        regularization: The weight of the pull, in place of `mu`.
        convergence_tol: Another name for `tol`.
        learn_rate, min_iter: They have no effect, since L-BFGS chooses its own steps.
        preprocessor: An array of rows, or a function from indices to rows. With it, indices can stand for rows.
        verbose: Print the steps and the loss once the search ends.

    Attributes:
        components_: The map, as (n_components, n_features).
        loss_, n_iter_: Where the search ended, and after how many steps.

    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> lmnn = LMNN(n_components=2).fit(X, y)
    >>> lmnn.transform(X).shape, lmnn.get_mahalanobis_matrix().shape
    ((178, 2), (13, 13))
    >>> same_class, other_class = lmnn.pair_distance([[X[0], X[1]], [X[0], X[-1]]])
    >>> bool(same_class < other_class)
    True
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_components: int | None = None,
        mu: float = _DEFAULT_MU,
        init: Any = "whitened",
        max_iter: int = 100,
        tol: float = _DEFAULT_TOL,
        max_anchors: int = MAX_ANCHORS,
        random_state: Any = 0,
        regularization: float | None = None,
        convergence_tol: float | None = None,
        learn_rate: float | None = None,
        min_iter: int | None = None,
        preprocessor: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.mu = mu
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.max_anchors = max_anchors
        self.random_state = random_state
        self.regularization = regularization
        self.convergence_tol = convergence_tol
        self.learn_rate = learn_rate
        self.min_iter = min_iter
        self.preprocessor = preprocessor
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the map from rows of numbers and their classes, of which there may be many. Returns itself."""
        X, y = validate_data(self, self._rows(X), y, dtype=np.float64)
        require_count("n_neighbors", self.n_neighbors, 1, 1_000)
        require_count("max_iter", self.max_iter, 1, 10**9)
        require_count("max_anchors", self.max_anchors, 100, 10**12)
        if self.n_components is not None:
            require_count("n_components", self.n_components, 1, X.shape[1])
        _, classes = encode_classes(y)
        random = check_random_state(self.random_state)
        with one_blas_thread():
            metric = fit_metric(
                X,
                classes,
                random,
                n_neighbors=self.n_neighbors,
                mu=self._push_weight(),
                n_components=self.n_components,
                init=self._start(X, classes, random),
                max_anchors=self.max_anchors,
                max_iter=self.max_iter,
                tol=self._tolerance(),
            )
        self.components_ = metric.components
        self.loss_ = metric.loss
        self.n_iter_ = metric.n_iter
        self._n_features_out = len(self.components_)
        if self.verbose:
            print(f"LMNN stopped after {self.n_iter_} steps, at a loss of {self.loss_:.6g}.")
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows after the map, where their Euclidean distance is the learnt one."""
        check_is_fitted(self)
        return validate_data(self, self._rows(X), dtype=np.float64, reset=False) @ self.components_.T

    def get_mahalanobis_matrix(self) -> np.ndarray:
        """The matrix M for which the squared distance between u and v is (u − v)ᵀ M (u − v)."""
        check_is_fitted(self)
        return self.components_.T @ self.components_

    def get_metric(self) -> Callable[..., float]:
        """The learnt distance as a function `metric(u, v, squared=False)` of two rows, which no later fit changes.

        It suits the `metric` argument of scikit-learn's and SciPy's functions.
        """
        check_is_fitted(self)
        return partial(_distance, self.components_.copy())

    def pair_distance(self, pairs: Any) -> np.ndarray:
        """The learnt distance within each pair.

        Args:
            pairs: Of shape (n_pairs, 2, n_features); or, with a `preprocessor`, (n_pairs, 2) indices.
        """
        check_is_fitted(self)
        pairs = np.asarray(pairs)
        if self.preprocessor is not None and pairs.shape[1:] == (2,):
            pairs = np.stack([self._rows(indices) for indices in pairs.T], axis=1)
        if pairs.shape[1:] != (2, self.n_features_in_):
            raise InputError(f"pairs must have the shape (n_pairs, 2, {self.n_features_in_}), not {pairs.shape}.")
        pairs = check_array(pairs, dtype=np.float64, allow_nd=True, input_name="pairs")
        differences = pairs[:, 0] - pairs[:, 1]
        return np.linalg.norm(differences @ self.components_.T, axis=1)

    def pair_score(self, pairs: Any) -> np.ndarray:
        """The similarity within each pair, which is minus its `pair_distance`."""
        return -self.pair_distance(pairs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks the later settings."""
        super().__setstate__(LMNN().get_params() | state)

    def _rows(self, X: Any) -> Any:
        """X itself; or, if it holds indices, the preprocessor's rows for them."""
        if self.preprocessor is None or np.ndim(X) != 1:
            return X
        indices = np.asarray(X)
        return self.preprocessor(indices) if callable(self.preprocessor) else np.asarray(self.preprocessor)[indices]

    def _push_weight(self) -> float:
        pull_weight = self._by_alias("mu", _DEFAULT_MU, "regularization")
        return self.mu if pull_weight is None else 1 - pull_weight

    def _tolerance(self) -> float:
        tolerance = self._by_alias("tol", _DEFAULT_TOL, "convergence_tol")
        return self.tol if tolerance is None else tolerance

    def _by_alias(self, name: str, default: float, alias: str) -> float | None:
        """What metric-learn's name for a setting from 0 to 1 was given, if anything. Both names can't be used."""
        require_number(name, getattr(self, name), 0, 1)
        given = getattr(self, alias)
        if given is not None:
            require_number(alias, given, 0, 1)
            if getattr(self, name) != default:
                raise InputError(f"{name} and {alias} set the same thing. Give one of them.")
        return given

    def _start(self, X: np.ndarray, classes: np.ndarray, random: np.random.RandomState) -> str | np.ndarray:
        """`init`, as `fit_metric` takes it."""
        n_features = X.shape[1]
        if not isinstance(self.init, str):
            return given_map(self.init, n_features, self.n_components)
        require_choice("init", self.init, (*RIDGES, *NAMED_MAPS))
        if self.init in RIDGES:
            return self.init
        return named_map(self.init, X, classes, self.n_components or n_features, random)


def _distance(components: np.ndarray, u: Any, v: Any, squared: bool = False) -> float:
    difference = components @ (np.ravel(u).astype(float) - np.ravel(v))
    squared_distance = float(difference @ difference)
    return squared_distance if squared else squared_distance**0.5
