"""How good scores and flags were. A metric is None where the items leave it undefined."""

import math

import numpy as np

from belated.compiled import kernel

FADING = 0.99


@kernel
def _fade_recalls(truth: np.ndarray, flag: np.ndarray, recalls: np.ndarray) -> None:
    hits_0 = hits_1 = seen_0 = seen_1 = 0.0
    for item in range(len(truth)):
        if truth[item]:
            hits_1, seen_1 = FADING * hits_1 + flag[item], FADING * seen_1 + 1
        else:
            hits_0, seen_0 = FADING * hits_0 + (not flag[item]), FADING * seen_0 + 1
        recalls[0, item], recalls[1, item] = hits_0 / seen_0, hits_1 / seen_1


def faded_recalls(truth: np.ndarray, flag: np.ndarray) -> np.ndarray:
    """Each class's recall after each item, fading only on that class's items; NaN until it has had one."""
    recalls = np.empty((2, len(truth)))
    _fade_recalls(np.array(truth, bool), np.array(flag, bool), recalls)
    return recalls


def auc(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The chance that an item with an event outscores one without; a tie counts half."""
    positives, negatives = np.sort(score[truth]), np.sort(score[~truth])
    if len(positives) == 0 or len(negatives) == 0:
        return None
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def measure(truth: np.ndarray, score: np.ndarray, flag: np.ndarray, skip: int = 0) -> dict[str, float | None]:
    """The metrics of items in time order. The first `skip` only warm up the faded recalls."""
    recalls = faded_recalls(truth, flag)[:, skip:]
    truth, score, flag = truth[skip:], score[skip:], flag[skip:]
    items, events, flagged, caught = len(truth), int(truth.sum()), int(flag.sum()), int((truth & flag).sum())
    spread = math.sqrt(events * (items - events) * flagged * (items - flagged))
    return {
        "gmean": _mean(np.sqrt(recalls[0] * recalls[1])) if 0 < events < items else None,
        "recall_1": _mean(recalls[1]) if events else None,
        "recall_0": _mean(recalls[0]) if events < items else None,
        "precision": caught / flagged if flagged else None,
        "mcc": (caught * items - events * flagged) / spread if spread else None,
        "auc": auc(truth, score),
    }


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values))
