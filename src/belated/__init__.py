"""Predict rare events whose labels arrive late."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from belated.errors import InputError as InputError
    from belated.experiments.evaluate import evaluate as evaluate
    from belated.experiments.forecast import forecast as forecast
    from belated.learners.bagging.model import OB as OB
    from belated.learners.bagging.model import OOB as OOB
    from belated.learners.bagging.model import ODaSC as ODaSC
    from belated.learners.hindsight.model import Hindsight as Hindsight
    from belated.learners.protocol import Item as Item
    from belated.learners.protocol import Label as Label
    from belated.learners.protocol import StreamLearner as StreamLearner
    from belated.live.monitor import Monitor as Monitor
    from belated.stream.generate import generate as generate
    from belated.stream.replay import replay as replay
    from belated.tabular.cddl import CDDL as CDDL
    from belated.tabular.ensemble import IMLEnsemble as IMLEnsemble
    from belated.tabular.iml import IMLClassifier as IMLClassifier
    from belated.tabular.lmnn import LMNN as LMNN
    from belated.tabular.nsglp import NSGLP as NSGLP
    from belated.tabular.saving import load_model as load_model

# Each name is imported on first use, so that the command line starts without the numeric libraries.
_HOMES = {
    "InputError": "errors",
    "Hindsight": "learners.hindsight.model",
    "Item": "learners.protocol",
    "Label": "learners.protocol",
    "StreamLearner": "learners.protocol",
    "Monitor": "live.monitor",
    "OB": "learners.bagging.model",
    "OOB": "learners.bagging.model",
    "ODaSC": "learners.bagging.model",
    "evaluate": "experiments.evaluate",
    "forecast": "experiments.forecast",
    "generate": "stream.generate",
    "replay": "stream.replay",
    "CDDL": "tabular.cddl",
    "IMLClassifier": "tabular.iml",
    "IMLEnsemble": "tabular.ensemble",
    "LMNN": "tabular.lmnn",
    "NSGLP": "tabular.nsglp",
    "load_model": "tabular.saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'belated' has no attribute {name!r}")
    return getattr(import_module(f"belated.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
