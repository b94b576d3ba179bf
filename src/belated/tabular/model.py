"""A classifier with all that it needs to read raw columns, and its saved form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from belated.data.features import Features
from belated.data.options import Options
from belated.data.released import released_column
from belated.data.schema import Schema
from belated.errors import InputError
from belated.io.archive import Archive, open_archive, require_sound, save_archive
from belated.tabular.bagged_metrics import BaggedMetrics
from belated.tabular.blend import Blend
from belated.tabular.cddl import CDDL, Dictionary
from belated.tabular.encoding import Encoder
from belated.tabular.ensemble import PARTNERS, IMLEnsemble
from belated.tabular.extra_trees import ExtraTrees
from belated.tabular.iml import IMLClassifier, Vote
from belated.tabular.nsglp import NSGLP, Propagated

KIND = "table model"
VERSION = 2
_STATES: dict[Any, Any] = {IMLClassifier: Vote, NSGLP: Propagated, CDDL: Dictionary}
_ESTIMATORS = {kind.__name__: kind for kind in (IMLEnsemble, *_STATES)}


@dataclass(frozen=True)
class TableModel:
    """The ensemble reads raw columns itself; any other classifier gets them through the same encoder."""

    estimator: Any
    schema: Schema
    encoder: Encoder | None

    @classmethod
    def fit(
        cls,
        estimator: Any,
        schema: Schema,
        features: Features,
        is_positive: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        estimator = clone(estimator)
        if "pos_label" in estimator.get_params():
            estimator.set_params(pos_label=True)
        weighted = (
            {"sample_weight": weights / weights.mean()} if weights is not None and takes_weights(estimator) else {}
        )
        if isinstance(estimator, IMLEnsemble):
            return cls(estimator.fit(features, is_positive, **weighted), schema, None)
        encoder, X = Encoder.fit(features, is_positive, np.random.RandomState(0))
        return cls(estimator.fit(X, is_positive, **weighted), schema, encoder)

    @property
    def threshold(self) -> float:
        return getattr(self.estimator, "threshold_", 0.5)

    def score(self, features: Features) -> np.ndarray:
        X = features if self.encoder is None else self.encoder.transform(features.values)
        return self.estimator.predict_proba(X)[:, 1]

    def nearest_rows(self, features: Features) -> dict[str, np.ndarray]:
        if not isinstance(self.estimator, IMLEnsemble):
            raise InputError("Only the ensemble keeps its training rows. Fit it with --model ensemble.")
        found = self.estimator.nearest_rows(features, 1)
        return {"nearest_positive": found.positives[:, 0], "nearest_negative": found.negatives[:, 0]}

    def save(self, path: Path, rows: np.ndarray) -> None:
        """`rows` numbers the training rows as their file did."""
        model = self.estimator
        if self.encoder is None:
            parts = {"encoder": model.encoder_, "blend": model.blend_, **model.members_}
            arrays = {"rows": rows[model.kept_rows_].astype(np.int64), "is_positive": model.is_positive_}
        else:
            parts, arrays = {"encoder": self.encoder, "state": model.state_}, {}
        arrays |= {f"{name}.{field}": array for name, part in parts.items() for field, array in part._asdict().items()}
        header = {
            "estimator": type(model).__name__,
            "settings": model.get_params(),
            "threshold": self.threshold,
            "schema": self.schema.as_document(),
        }
        save_archive(path, KIND, VERSION, header, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_archive(path, KIND, VERSION) as (header, archive):
            model = _ESTIMATORS[header["estimator"]](**header["settings"])
            model.classes_, model.positive_ = np.array([False, True]), 1
            model.threshold_ = float(header["threshold"])
            encoder = _read_part(archive, "encoder", Encoder, {})
            schema = (
                _released_schema(header, encoder) if header["version"] == 1 else Schema.from_document(header["schema"])
            )
            width = {"columns": len(encoder.centres)}
            if isinstance(model, IMLEnsemble):
                _read_ensemble(archive, model, width)
                model.encoder_, model.schema_, model.n_features_in_ = encoder, schema, len(schema.features)
                loaded = cls(model, schema, None)
            else:
                model.state_ = _read_part(archive, "state", _STATES[type(model)], width)
                model.n_features_in_ = len(encoder.centres)
                loaded = cls(model, schema, encoder)
            # NumPy checks every index that compiled code does not use, so one trial row finds the rest.
            require_sound(np.isfinite(loaded.score(Features(np.zeros((1, len(schema.features))), schema.spec))))
        return loaded


def takes_weights(estimator: Any) -> bool:
    return has_fit_parameter(estimator, "sample_weight")


def _released_schema(header: dict[str, Any], encoder: Encoder) -> Schema:
    """Format version 1 has the columns' names, and which are text. The encoder has the codes that it knows."""
    places = np.r_[encoder.marked, encoder.rated]
    codes = np.r_[encoder.marked_codes, encoder.rated_codes]
    described = enumerate(zip(header["names"], header["is_text"], strict=True))
    return Schema(
        tuple(released_column(name, is_text, codes[places == place], Options()) for place, (name, is_text) in described)
    )


def _read_ensemble(archive: Archive, model: IMLEnsemble, width: dict[str, int]) -> None:
    kinds = {"metrics": BaggedMetrics} | {name: PARTNERS[name] for name in model.partner_names()}
    model.members_ = {name: _read_part(archive, name, kind, width) for name, kind in kinds.items()}
    model.blend_ = _read_part(archive, "blend", Blend, {})
    model.kept_rows_, model.is_positive_ = archive.array("rows", np.int64), archive.array("is_positive", bool)
    require_sound(model.kept_rows_.shape == model.is_positive_.shape == model.members_["metrics"].weights.shape)
    if isinstance(trees := model.members_.get("trees"), ExtraTrees):
        trees.check(width["columns"])


def _read_part(archive: Archive, name: str, kind: Any, sizes: dict[str, int]) -> Any:
    """A named tuple of arrays. Each field's annotation names its axes, and axes of one name must agree."""
    sizes, arrays = dict(sizes), {}
    for field, hint in get_type_hints(kind, include_extras=True).items():
        arrays[field] = archive.array(f"{name}.{field}", float)
        for axis, size in zip(hint.__metadata__[0].split(), arrays[field].shape, strict=True):
            require_sound(size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size)))
    return kind(**arrays)
