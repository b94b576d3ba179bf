"""A table model's saved form."""

import os
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from belated.data.features import Features
from belated.data.options import Options
from belated.data.released import released_column
from belated.data.schema import Schema
from belated.io.archive import Archive, open_archive, require_sound, save_archive
from belated.tabular.bagged_metrics import ReleasedMetrics
from belated.tabular.blend import Blend
from belated.tabular.cddl import CDDL, Dictionary
from belated.tabular.encoding import Encoder
from belated.tabular.ensemble import IMLEnsemble, partner_names
from belated.tabular.iml import IMLClassifier, Vote
from belated.tabular.model import TableModel
from belated.tabular.nsglp import NSGLP, Propagated
from belated.tabular.reference import Reference
from belated.tabular.scorer import MEMBERS, Scorer

KIND = "table model"
VERSION = 2
_STATES: dict[Any, Any] = {IMLClassifier: Vote, NSGLP: Propagated, CDDL: Dictionary}
_ESTIMATORS = {kind.__name__: kind for kind in (IMLEnsemble, *_STATES)}
_POSITIVE = 1  # the place of True among a saved model's classes


def save_model(model: TableModel, path: Path) -> None:
    estimator = model.estimator
    header = {
        "estimator": type(estimator).__name__,
        "settings": estimator.get_params(),
        "threshold": model.threshold_,
        "schema": model.schema.as_document(),
    }
    parts: dict[str, Any] = {"reference": model.reference}
    arrays = {}
    if isinstance(estimator, IMLEnsemble):
        scorer = estimator.scorers_[_POSITIVE]
        header["members"] = list(scorer.members)
        parts |= {"encoder": scorer.encoder, "blend": scorer.blend, **scorer.members}
        arrays["rows"] = estimator.kept_rows_.astype(np.int64)
        arrays["is_positive"] = estimator.row_classes_ == _POSITIVE
    else:
        parts |= {"encoder": model.encoder, "state": estimator.state_}
    arrays |= {f"{name}.{field}": array for name, part in parts.items() for field, array in part._asdict().items()}
    save_archive(path, KIND, VERSION, header, arrays)


def load_model(path: str | os.PathLike[str]) -> TableModel:
    """The model that `belated table fit` saved there, in this release or an earlier one.

    Returns:
        A model with `predict_proba`, `predict`, `reasons`, `nearest_rows`, `alarms` and `feature_importances_`.
        They take a raw frame, and read it as the command reads a file.

    >>> import belated, pandas as pd, tempfile
    >>> from belated.cli import main
    >>> loans = pd.DataFrame({"income": [row * 7 % 23 for row in range(60)], "age": [row % 9 for row in range(60)]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     loans.assign(bad=loans.income < 5).to_csv(f"{folder}/loans.csv", index=False)
    ...     command = ["table", "fit", f"{folder}/loans.csv", "--target", "bad", "--out", f"{folder}/loans.model"]
    ...     main(command, standalone_mode=False)  # doctest: +ELLIPSIS
    ...     model = belated.load_model(f"{folder}/loans.model")
    Saved ...
    >>> model.predict(pd.DataFrame({"age": [3, 3], "income": [1, 20]})).tolist()
    [True, False]
    """
    with open_archive(Path(path), KIND, VERSION) as (header, archive):
        estimator = _ESTIMATORS[header["estimator"]](**header["settings"])
        estimator.classes_ = TableModel.classes_
        estimator.positive_ = _POSITIVE
        estimator.threshold_ = float(header["threshold"])
        encoder = _read_part(archive, "encoder", Encoder, {})
        if header["version"] == 1:
            schema = _released_schema(header, encoder)
            reference = Reference(np.zeros((0, len(schema.features))))
        else:
            schema = Schema.from_document(header["schema"])
            reference = _read_part(archive, "reference", Reference, {"features": len(schema.features)})
        if isinstance(estimator, IMLEnsemble):
            _read_ensemble(header, archive, estimator, encoder)
            estimator.schema_ = schema
            estimator.reference_ = reference
            estimator.n_features_in_ = len(schema.features)
            model = TableModel(estimator, schema, None, reference)
        else:
            estimator.state_ = _read_part(archive, "state", _STATES[type(estimator)], {"columns": len(encoder.centres)})
            estimator.n_features_in_ = len(encoder.centres)
            model = TableModel(estimator, schema, encoder, reference)
        # NumPy checks every index that compiled code does not use, so one trial row finds the rest.
        require_sound(np.isfinite(model.predict_proba(Features(np.zeros((1, len(schema.features))), schema.spec))))
    return model


def _released_schema(header: dict[str, Any], encoder: Encoder) -> Schema:
    """Format version 1 has the columns' names, and which are text. The encoder has the codes that it knows."""
    places = np.concatenate([encoder.marked, encoder.rated])
    codes = np.concatenate([encoder.marked_codes, encoder.rated_codes])
    described = enumerate(zip(header["names"], header["is_text"], strict=True))
    return Schema(
        tuple(released_column(name, is_text, codes[places == place], Options()) for place, (name, is_text) in described)
    )


def _read_ensemble(header: dict[str, Any], archive: Archive, ensemble: IMLEnsemble, encoder: Encoder) -> None:
    n_columns = len(encoder.centres)
    if header["version"] == 1:
        kinds = {"metrics": ReleasedMetrics} | {name: MEMBERS[name] for name in partner_names(ensemble.partners)}
    else:
        kinds = {name: MEMBERS[name] for name in header["members"]}
    members = {name: _read_part(archive, name, kind, {"columns": n_columns}) for name, kind in kinds.items()}
    for name in members.keys() & {"trees", "boosting"}:
        members[name].check(n_columns)
    ensemble.scorers_ = {_POSITIVE: Scorer(encoder, members, _read_part(archive, "blend", Blend, {}))}
    ensemble.kept_rows_ = archive.array("rows", np.int64)
    ensemble.row_classes_ = archive.array("is_positive", bool).astype(int)
    require_sound(ensemble.kept_rows_.shape == ensemble.row_classes_.shape == members["metrics"].rows.shape[:1])


def _read_part(archive: Archive, name: str, kind: Any, known_sizes: dict[str, int]) -> Any:
    """A named tuple of arrays. Each field's annotation names its axes, and any type other than float.

    Axes of one name must agree.
    """
    sizes = dict(known_sizes)
    arrays = {}
    for field, hint in get_type_hints(kind, include_extras=True).items():
        axes, *dtypes = hint.__metadata__
        arrays[field] = archive.array(f"{name}.{field}", dtypes[0] if dtypes else float)
        for axis, size in zip(axes.split(), arrays[field].shape, strict=True):
            require_sound(size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size)))
    return kind(**arrays)
