"""Large margin nearest neighbour, the metric learner."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from belated.errors import require_choice, require_count, require_number
from belated.tabular.base import encode_classes, one_blas_thread
from belated.tabular.margin import MAX_ANCHORS, RIDGES, fit_metric


class LMNN(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A linear map that pulls each row's nearest neighbours of its class close, and pushes other classes away.

    Args:
        n_neighbors: The target neighbours of each row. A row of a smaller class has as many as there are.
        n_components: The dimension of the map's output; by default, that of its input.
        mu: The weight of the push; the pull has 1 − μ.
        init: The start, and the coordinates of the search. From "whitened" it reaches the minimum in a few steps.
            From "scaled" it moves away from standardised columns slowly, so a small `max_iter` regularises.
        max_iter, tol: The search stops after so many steps, or when one gains less than this share of the loss.
        max_anchors: With more rows than this, the loss is estimated around a sample of them, so that time grows
            linearly with the rows. All rows still serve as neighbours and impostors.
        random_state: Draws that sample.

    Attributes:
        components_: The map, as (n_components, n_features).
        loss_, n_iter_: Where the search ended, and after how many steps.

    >>> from sklearn.datasets import load_wine
    >>> LMNN(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_components: int | None = None,
        mu: float = 0.5,
        init: str = "whitened",
        max_iter: int = 100,
        tol: float = 1e-3,
        max_anchors: int = MAX_ANCHORS,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.mu = mu
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.max_anchors = max_anchors
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        require_count("n_neighbors", self.n_neighbors, 1, 1_000)
        require_count("max_iter", self.max_iter, 1, 10**9)
        require_count("max_anchors", self.max_anchors, 100, 10**12)
        require_choice("init", self.init, RIDGES)
        require_number("mu", self.mu, 0, 1)
        require_number("tol", self.tol, 0, 1)
        if self.n_components is not None:
            require_count("n_components", self.n_components, 1, X.shape[1])
        settings = self.get_params()
        random = check_random_state(settings.pop("random_state"))
        with one_blas_thread():
            self.components_, self.loss_, self.n_iter_ = fit_metric(X, encode_classes(y)[1], random, **settings)
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.components_.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
