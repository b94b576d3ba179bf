"""The Commit Guru preset: its columns, its invalid rows, and the features that suit each model."""

import numpy as np

from belated.data.features import Features
from belated.errors import InputError
from belated.io.table import Table
from belated.learners.base import Model, Offer

# Groups that publish these files spell the columns differently.
COLUMNS = {
    "time": ("author_date_unix_timestamp", "timestamp", "time"),
    "label": ("contains_bug", "containsbug"),
    "delay": ("days_to_first_fix", "daystofix"),
    "id": ("id", "commit_hash", "hashcode"),
}
FEATURES = ("fix", "ns", "nd", "nf", "entropy", "la", "ld", "lt", "ndev", "age", "nuc", "exp", "rexp", "sexp")
SIZE = "la"


def read_features(table: Table) -> tuple[Features, np.ndarray]:
    """Kamei's 14 features, and which rows are valid. Commit Guru's bookkeeping makes some lt and age negative."""
    cure = "The commit-guru preset needs it."
    columns = {
        name: table.numbers((name == "entropy" and table.find("entrophy")) or table.require(name, cure))
        for name in FEATURES
    }
    valid = ~((columns["lt"] < 0) | (columns["age"] < 0))
    if len(valid) and not valid.any():
        raise InputError("Every row has a negative lt or age, so no valid rows are left. Export the data again.")
    if not valid.all():
        table.notes.append(f"Left out {np.count_nonzero(~valid):,} invalid rows, whose lt or age is negative.")
    return Features.from_columns(columns), valid


def prepare(model: Model, features: Features) -> tuple[Model, Features]:
    """The model and the features as they suit each other."""
    if Offer.PRIOR not in model.offers:
        return model, _papers_features(features)
    # Before any fix is known, a commit that adds more lines is the riskier.
    return model.with_prior({SIZE: 0.6}), _with_ratios(features)


def size_feature(model: Model) -> str | None:
    """Lines added, if the model's features hold them unchanged."""
    return SIZE if Offer.PRIOR in model.offers else None


def _with_ratios(features: Features) -> Features:
    raw = {name: features.column(name) for name in FEATURES}
    la, ld, lt, exp, nf = (np.maximum(raw[name], 0) for name in ("la", "ld", "lt", "exp", "nf"))
    files = np.maximum(nf, 1)
    return Features.from_columns(
        raw
        | {
            "la+ld": la + ld,
            "la-ld": la - ld,
            "la/(la+ld)": (la + 0.5) / (la + ld + 1),
            "la/nf": la / files,
            "la/lt": (la + 1) / (lt + 10),
            "ld/lt": (ld + 1) / (lt + 10),
            "lt*nf": lt * files,
            "nd/nf": raw["nd"] / files,
            "nuc/nf": raw["nuc"] / files,
            "entropy/log2(nf)": raw["entropy"] / np.log2(np.maximum(files, 2)),
            "sexp/exp": raw["sexp"] / (exp + 1),
            "la is 0": la == 0,
            "ld is 0": ld == 0,
            "lt is 0": lt == 0,
        }
    )


def _papers_features(features: Features) -> Features:
    """The 12 features of the ODaSC paper's experiments."""
    raw = {name: np.maximum(features.column(name), 0) for name in FEATURES}
    lines, files = np.where(raw["lt"] == 0, 1, raw["lt"]), np.maximum(raw["nf"], 1)
    raw |= {
        "la": raw["la"] / lines,
        "ld": raw["ld"] / lines,
        "lt": lines / files,
        "nuc": raw["nuc"] / files,
        "entropy": raw["entropy"] / np.log2(np.maximum(files, 2)),
    }
    kept = (name for name in FEATURES if name not in ("nd", "rexp"))
    return Features.from_columns({name: raw[name] if name == "fix" else np.log2(1 + raw[name]) for name in kept})
