"""How good scores and flags were. A metric is None where the items leave it undefined.

Throughout, `truth` says which items had an event, and the items are in time order.
"""

import math

import numpy as np

from belated.compiled import kernel
from belated.features.step import NEGATIVE, POSITIVE

# What a faded recall keeps at each item of its class, as in the ODaSC paper.
FADING = 0.99
# Intervals come from this many consecutive blocks: enough for a variance, yet long enough to hold a burst of events.
BLOCKS = 20
# Student's t for a two-sided 95% interval from so many blocks.
T_95 = 2.093
# The AUC of scores that know nothing.
CHANCE_AUC = 0.5
# Calibration is judged by deciles of the chance.
CALIBRATION_BINS = 10
# The G-mean's slope is infinite at a recall of 0, so its interval takes each recall to be at least this.
_LEAST_RECALL = 0.01


@kernel
def _fade_recalls(truth: np.ndarray, flag: np.ndarray, recalls: np.ndarray) -> None:
    true_negatives = 0.0
    true_positives = 0.0
    negatives = 0.0
    positives = 0.0
    for item in range(len(truth)):
        if truth[item]:
            true_positives = FADING * true_positives + flag[item]
            positives = FADING * positives + 1
        else:
            true_negatives = FADING * true_negatives + (not flag[item])
            negatives = FADING * negatives + 1
        recalls[NEGATIVE, item] = true_negatives / negatives
        recalls[POSITIVE, item] = true_positives / positives


def faded_recalls(truth: np.ndarray, flag: np.ndarray) -> np.ndarray:
    """Each class's recall after each item, fading only on that class's items.

    Returns:
        A row for the negatives and one for the positives. A recall is NaN until its class has had an item.
    """
    recalls = np.empty((2, len(truth)))
    _fade_recalls(np.array(truth, bool), np.array(flag, bool), recalls)
    return recalls


def _share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The share of `ordered` that lies below each value; a tie counts half."""
    below = np.searchsorted(ordered, values, "left")
    below_or_tied = np.searchsorted(ordered, values, "right")
    return (below + below_or_tied) / (2 * len(ordered))


def auc(truth: np.ndarray, score: np.ndarray) -> float | None:
    """The area under the ROC curve: the chance that an item with an event outscores one without; a tie counts half."""
    positives = np.sort(score[truth])
    negatives = np.sort(score[~truth])
    if len(positives) == 0 or len(negatives) == 0:
        return None
    return float(_share_below(negatives, positives).mean())


def gain_curve(truth: np.ndarray, score: np.ndarray, effort: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The cumulative gain curve, from the highest score down, with a point at 0 and one for each distinct score.

    Returns:
        The share of the items reviewed, or of their `effort`; and the share of the events caught.
    """
    # NumPy sorts and searches upwards, so the scores are negated.
    keys = -score
    ordered_keys = np.sort(keys)
    is_last_of_tie = np.append(ordered_keys[1:] != ordered_keys[:-1], True)
    tie_ends = np.flatnonzero(is_last_of_tie)
    if effort is None:
        spent = tie_ends + 1
    else:
        ordered_effort = effort[np.argsort(keys)]
        spent = np.cumsum(ordered_effort)[tie_ends]
    event_keys = np.sort(keys[truth])
    caught = np.searchsorted(event_keys, ordered_keys[tie_ends], "right")
    share_spent = np.r_[0, spent / spent[-1]]
    share_caught = np.r_[0, caught / caught[-1]]
    return share_spent, share_caught


def caught_in_top(truth: np.ndarray, score: np.ndarray, share: float, effort: np.ndarray | None = None) -> float | None:
    """The share of the events that lie in the top `share` of the items, or of their `effort`.

    Items that tie at the boundary share it evenly.
    """
    if not truth.any():
        return None
    share_spent, share_caught = gain_curve(truth, score, effort)
    return float(np.interp(share, share_spent, share_caught))


def confidence_error(is_right: np.ndarray, confidence: np.ndarray) -> float:
    """The RMSE of the confidence given to some labels, against 1 if right and 0 if wrong; NaN with no labels."""
    if len(confidence) == 0:
        return math.nan
    squared_errors = (confidence - is_right) ** 2
    return float(np.sqrt(np.mean(squared_errors)))


def doubt_error(time: np.ndarray, event_time: np.ndarray, doubt: np.ndarray) -> float:
    """`confidence_error` over a replay's labels. `doubt` is NaN for an item that was never presumed negative."""
    was_presumed = np.isfinite(doubt)
    negative_is_right = np.isnan(event_time[was_presumed])
    negative_confidence = 1 - doubt[was_presumed]
    # Each event that fell due was taken as sure, and was right.
    n_events_due = np.count_nonzero(event_time < time.max())
    certain = np.ones(n_events_due)
    is_right = np.concatenate([negative_is_right, certain])
    confidence = np.concatenate([negative_confidence, certain])
    return confidence_error(is_right, confidence)


def reliability(happened: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The reliability curve: a row of (mean chance, event rate) for each of ten bins of equal count."""
    order = np.argsort(chance, kind="stable")
    bins = np.array_split(order, CALIBRATION_BINS)
    return np.array([(chance[rows].mean(), happened[rows].mean()) for rows in bins if len(rows)])


def calibration_error(happened: np.ndarray, chance: np.ndarray) -> float | None:
    """The expected calibration error: the mean gap between chance and event rate, over the bins of `reliability`."""
    if len(chance) < CALIBRATION_BINS:
        return None
    mean_chance, event_rate = reliability(happened, chance).T
    return float(abs(event_rate - mean_chance).mean())


def gmean_margin(truth: np.ndarray, flag: np.ndarray, other_flag: np.ndarray, skip: int = 0) -> float:
    """Half the 95% interval of the difference between two mean G-means. Both classes must occur after `skip` items."""
    weights = _weights_in_mean_recall(truth, skip)
    on_gmean = _influence_on_gmean(truth, flag, weights, skip)
    on_other_gmean = _influence_on_gmean(truth, other_flag, weights, skip)
    return block_margin(on_gmean - on_other_gmean, skip)


def block_margin(influences: np.ndarray, skip: int = 0) -> float:
    """Half the 95% interval of a statistic, from each item's influence on it.

    Influences are summed over consecutive blocks, which absorb the stream's bursts.
    The first `skip` items join the first block.
    """
    n_judged = len(influences) - skip
    position = np.maximum(np.arange(len(influences)) - skip, 0)
    block = position * BLOCKS // n_judged
    block_sums = np.bincount(block, influences)
    standard_error = math.sqrt(BLOCKS * block_sums.var(ddof=1))
    return T_95 * standard_error


def _influence_on_gmean(truth: np.ndarray, flag: np.ndarray, weights: np.ndarray, skip: int) -> np.ndarray:
    """Each item's influence on the G-mean by the delta method, given its weight in its class's recall."""
    judged_truth = truth[skip:]
    judged_flag = flag[skip:]
    negative_recall = max(np.mean(~judged_flag[~judged_truth]), _LEAST_RECALL)
    positive_recall = max(np.mean(judged_flag[judged_truth]), _LEAST_RECALL)
    # The slope of √(ab) in b is √(a / b) / 2.
    ratio = math.sqrt(negative_recall / positive_recall)
    slope = np.where(truth, ratio, 1 / ratio) / 2
    on_recall = _centred(truth, flag == truth) * weights
    return on_recall * slope


def _centred(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each item's value, less the mean of its class."""
    class_mean = np.where(truth, values[truth].mean(), values[~truth].mean())
    return values - class_mean


def _weights_in_mean_recall(truth: np.ndarray, skip: int) -> np.ndarray:
    """How much each item counts in the mean of its class's faded recall."""
    weights = np.empty(len(truth))
    for in_class in (truth, ~truth):
        rows = np.flatnonzero(in_class)
        # A recall stands until the next item of its class, and counts once for each judged item in that time.
        boundaries = np.maximum(np.append(rows, len(truth)), skip)
        durations = np.diff(boundaries)
        share_of_mean = durations / durations.sum()
        # The nth item has the weight (1 − FADING) / (1 − FADING ** n) in its own recall, and fades in the later ones.
        n_seen = np.arange(1, len(rows) + 1)
        class_weights = share_of_mean * (1 - FADING) / (1 - FADING**n_seen)
        _accumulate_backwards(class_weights)
        weights[rows] = class_weights
    return weights


@kernel
def _accumulate_backwards(values: np.ndarray) -> None:
    """Add to each value all the later ones, faded by their distance."""
    for index in range(len(values) - 2, -1, -1):
        values[index] += FADING * values[index + 1]


def measure(truth: np.ndarray, score: np.ndarray, flag: np.ndarray, skip: int = 0) -> dict[str, float | None]:
    """The metrics of one model on a stream. The first `skip` items only warm up the faded recalls.

    Returns:
        The means over time of the faded "gmean", "recall_1" and "recall_0"; and, with the items pooled,
        "precision", "mcc", "auc" and "top_10", the share of the events in the top tenth of the scores.

    >>> truth = np.array([True, False, True, False])
    >>> score = np.array([0.9, 0.6, 0.4, 0.1])
    >>> metrics = measure(truth, score, flag=score > 0.5)
    >>> metrics["auc"], metrics["precision"]
    (0.75, 0.5)
    """
    faded = _mean_recalls(truth, flag, skip)
    truth = truth[skip:]
    score = score[skip:]
    flag = flag[skip:]

    # Python's integers, since the product of four counts can overflow NumPy's.
    n_items = len(truth)
    n_events = int(truth.sum())
    n_flagged = int(flag.sum())
    n_caught = int((truth & flag).sum())
    return {
        **faded,
        "precision": n_caught / n_flagged if n_flagged else None,
        "mcc": _matthews_correlation(n_items, n_events, n_flagged, n_caught),
        "auc": auc(truth, score),
        "top_10": caught_in_top(truth, score, share=0.1),
    }


def _mean_recalls(truth: np.ndarray, flag: np.ndarray, skip: int) -> dict[str, float | None]:
    negative_recall, positive_recall = faded_recalls(truth, flag)[:, skip:]
    has_positives = truth[skip:].any()
    has_negatives = not truth[skip:].all()
    return {
        "gmean": _mean(np.sqrt(negative_recall * positive_recall)) if has_positives and has_negatives else None,
        "recall_1": _mean(positive_recall) if has_positives else None,
        "recall_0": _mean(negative_recall) if has_negatives else None,
    }


def _matthews_correlation(n_items: int, n_events: int, n_flagged: int, n_caught: int) -> float | None:
    numerator = n_caught * n_items - n_events * n_flagged
    denominator = math.sqrt(n_events * (n_items - n_events) * n_flagged * (n_items - n_flagged))
    return numerator / denominator if denominator else None


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values))
