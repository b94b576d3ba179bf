"""The Commit Guru preset: its columns, and the features that suit each model."""

import numpy as np

from belated.data.features import Features
from belated.data.schema import Kind
from belated.learners.base import Model, Offer

# Groups that publish these files spell the columns differently.
COLUMNS = {
    "time": ("author_date_unix_timestamp", "timestamp", "time"),
    "label": ("contains_bug", "containsbug"),
    "delay": ("days_to_first_fix", "daystofix"),
    "id": ("id", "commit_hash", "hashcode"),
}
# Kamei's 14 features, and their spellings.
_NAMES = ("fix", "ns", "nd", "nf", "entropy", "la", "ld", "lt", "ndev", "age", "nuc", "exp", "rexp", "sexp")
FEATURES = {name: (name,) for name in _NAMES} | {"entropy": ("entropy", "entrophy")}
SIZE = "la"
# Before any fix is known, a commit that adds more lines is the riskier: by these log-odds per standard deviation.
_PRIOR = {SIZE: 0.6}
# Files count as so many lines longer, so that a change to a new or tiny one has no huge ratio.
_EXTRA_LINES = 10


def kind_of(feature: str) -> Kind:
    return Kind.YES_NO if feature == "fix" else Kind.NUMBER


def prepare(model: Model, features: Features) -> tuple[Model, Features]:
    """The model and the features as they suit each other."""
    if Offer.PRIOR in model.offers:
        return model.with_prior(_PRIOR), _with_ratios(features)
    return model, _papers_features(features)


def size_feature(model: Model) -> str | None:
    """Lines added, if the model's features hold them unchanged."""
    return SIZE if Offer.PRIOR in model.offers else None


def _with_ratios(features: Features) -> Features:
    """The 14 features, and the sums and ratios of them that a linear model could not form."""
    raw = {name: features.column(name) for name in FEATURES}
    added = np.maximum(raw["la"], 0)
    deleted = np.maximum(raw["ld"], 0)
    lines = np.maximum(raw["lt"], 0)
    files = np.maximum(raw["nf"], 1)
    ratios = {
        "la+ld": added + deleted,
        "la-ld": added - deleted,
        "la/(la+ld)": (added + 0.5) / (added + deleted + 1),
        "la/nf": added / files,
        "la/lt": (added + 1) / (lines + _EXTRA_LINES),
        "ld/lt": (deleted + 1) / (lines + _EXTRA_LINES),
        "lt*nf": lines * files,
        "nd/nf": raw["nd"] / files,
        "nuc/nf": raw["nuc"] / files,
        "entropy/log2(nf)": raw["entropy"] / np.log2(np.maximum(files, 2)),
        "sexp/exp": raw["sexp"] / (np.maximum(raw["exp"], 0) + 1),
        "la is 0": added == 0,
        "ld is 0": deleted == 0,
        "lt is 0": lines == 0,
    }
    return Features.from_numbers(raw | ratios)


def _papers_features(features: Features) -> Features:
    """The 12 features of the ODaSC paper's experiments."""
    raw = {name: np.maximum(features.column(name), 0) for name in FEATURES}
    lines = np.where(raw["lt"] == 0, 1, raw["lt"])
    files = np.maximum(raw["nf"], 1)
    raw |= {
        "la": raw["la"] / lines,
        "ld": raw["ld"] / lines,
        "lt": lines / files,
        "nuc": raw["nuc"] / files,
        "entropy": raw["entropy"] / np.log2(np.maximum(files, 2)),
    }
    kept = (name for name in FEATURES if name not in ("nd", "rexp"))
    return Features.from_numbers({name: raw[name] if name == "fix" else np.log2(1 + raw[name]) for name in kept})
