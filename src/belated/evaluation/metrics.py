"""How good scores and flags were. A metric is None where the items leave it undefined."""

import math

import numpy as np

from belated.compiled import kernel

FADING = 0.99
BLOCKS, T_95 = 20, 2.093  # Student's t for so many blocks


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


def placements(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each item, the share of the other class that it is rightly ranked against; a tie counts half."""
    shares = np.empty(len(truth))
    for rows, others in ((np.flatnonzero(truth), ~truth), (np.flatnonzero(~truth), truth)):
        rows = rows[np.argsort(score[rows])]
        shares[rows] = _share_below(np.sort(score[others]), score[rows])
    return np.where(truth, shares, 1 - shares)


def _share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(ordered))


def auc(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The chance that an item with an event outscores one without; a tie counts half."""
    positives, negatives = np.sort(score[truth]), np.sort(score[~truth])
    if len(positives) == 0 or len(negatives) == 0:
        return None
    return float(_share_below(negatives, positives).mean())


def gain_curve(truth: np.ndarray, score: np.ndarray, effort: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """From the highest score down: the share of the items, or of their `effort`, and the share of events caught."""
    ordered = np.sort(-score)
    ends = np.flatnonzero(np.r_[ordered[1:] != ordered[:-1], True])
    spent = ends + 1 if effort is None else np.cumsum(effort[np.argsort(-score)])[ends]
    caught = np.searchsorted(np.sort(-score[truth]), ordered[ends], "right")
    return np.r_[0, spent / spent[-1]], np.r_[0, caught / caught[-1]]


def caught_in_top(truth: np.ndarray, score: np.ndarray, share: float, effort: np.ndarray | None = None) -> float | None:
    """A point on the gain curve. Items that tie share the last of it evenly."""
    return float(np.interp(share, *gain_curve(truth, score, effort))) if truth.any() else None


def confidence_error(is_right: np.ndarray, confidence: np.ndarray) -> float:
    """The RMSE of the confidence given to some labels."""
    return float(np.sqrt(np.mean((confidence - is_right) ** 2))) if len(confidence) else math.nan


def doubt_error(time: np.ndarray, event_time: np.ndarray, doubt: np.ndarray) -> float:
    """`confidence_error` over a replay's labels. Each event that fell due was taken as sure, and was right."""
    presumed, certain = np.isfinite(doubt), np.ones(np.count_nonzero(event_time < time.max()))
    return confidence_error(np.r_[np.isnan(event_time[presumed]), certain], np.r_[1 - doubt[presumed], certain])


def reliability(happened: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The mean chance and the event rate, in ten bins of equal count."""
    bins = np.array_split(np.argsort(chance, kind="stable"), 10)
    return np.array([(chance[rows].mean(), happened[rows].mean()) for rows in bins if len(rows)])


def calibration_error(happened: np.ndarray, chance: np.ndarray) -> float | None:
    return float(abs(np.diff(reliability(happened, chance))).mean()) if len(chance) >= 10 else None


def margins(
    truth: np.ndarray, one: tuple[np.ndarray, ...], other: tuple[np.ndarray, ...], skip: int = 0
) -> dict[str, float]:
    """Half the 95% interval of the difference in G-mean and in AUC between two pairs of (score, flag).

    Each item's influence on the difference is summed over consecutive blocks, which absorb the stream's bursts.
    """
    judged, weights = truth[skip:], _weights_in_mean_recall(truth, skip)

    def on_gmean(flag: np.ndarray) -> np.ndarray:
        ratio = math.sqrt(max(np.mean(~flag[skip:][~judged]), 0.01) / max(np.mean(flag[skip:][judged]), 0.01))
        return _centred(truth, flag == truth) * weights * np.where(truth, ratio, 1 / ratio) / 2

    on_auc = _centred(judged, placements(judged, one[0][skip:]) - placements(judged, other[0][skip:]))
    return {
        "gmean": block_margin(on_gmean(one[1]) - on_gmean(other[1]), skip),
        "auc": block_margin(on_auc / np.where(judged, judged.sum(), (~judged).sum())),
    }


def block_margin(influences: np.ndarray, skip: int = 0) -> float:
    blocks = np.maximum(np.arange(len(influences)) - skip, 0) * BLOCKS // (len(influences) - skip)
    return T_95 * math.sqrt(BLOCKS * np.bincount(blocks, influences).var(ddof=1))


def _centred(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - np.where(truth, values[truth].mean(), values[~truth].mean())


def _weights_in_mean_recall(truth: np.ndarray, skip: int) -> np.ndarray:
    """How much each item counts in the mean of its class's faded recall."""
    weights = np.empty(len(truth))
    for rows in (np.flatnonzero(truth), np.flatnonzero(~truth)):
        lasting = np.diff(np.maximum(np.r_[rows, len(truth)], skip))
        shares = lasting / lasting.sum() * (1 - FADING) / (1 - FADING ** np.arange(1, len(rows) + 1))
        _accumulate_backwards(shares)
        weights[rows] = shares
    return weights


@kernel
def _accumulate_backwards(values: np.ndarray) -> None:
    for index in range(len(values) - 2, -1, -1):
        values[index] += FADING * values[index + 1]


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
        "top_10": caught_in_top(truth, score, 0.1),
    }


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values))
