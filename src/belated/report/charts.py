"""The charts of the reports, as inline SVG. Users' text goes in the page around them, never in here."""

import io
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from belated.data.durations import DAY, HOUR, MINUTE, YEAR, describe_duration
from belated.evaluation.metrics import CALIBRATION_BINS, CHANCE_AUC, faded_recalls, gain_curve, reliability
from belated.report.page import Part

_INK = "#5b6675"
_GUIDE = "#cfd5dc"  # for a line that marks chance or perfection
GREY = "#8b95a3"
COLOURS = ["#0b6fb8", "#d9730d", "#1a936f", "#b0468c", "#7057c9", "#a38a00", "#c23b3b"]
# Baselines are drawn in grey, with these dashes.
_BASELINE_DASHES = {"baseline": "--", "size-rule": "--", "knn": ":", "logistic": "--"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "belated",
    "font.family": "sans-serif",
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "legend.frameon": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.grid.axis": "y",
    "axes.edgecolor": "#aab3bf",
    "grid.color": "#e3e7ec",
    "ytick.major.size": 0,
}
# In inches: across the page, and across half of it.
_WIDE_SIZE = (11, 3.1)
_NARROW_SIZE = (5.3, 3.5)
# Without a date in it, the same run gives the same page.
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# More points on a line would not show, and would make the page large.
_MOST_POINTS = 400
# More dates than this would overlap under a narrow chart.
MOST_DATE_TICKS = 4

DELAY_BARS = 30
_DELAY_TICKS = (1, MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY, 100 * DAY, YEAR, 10 * YEAR)
# The axis of delays is logarithmic. It starts at this quantile, so that a few instant events don't stretch it.
_FIRST_DELAY_QUANTILE = 0.02
_WIDEST_DELAY_RATIO = 10_000
_SHORTEST_DELAY = 1e-3  # seconds
# A calibration chart's axes pass its highest point by this factor, and reach at least this chance.
_HEADROOM = 1.08
_LEAST_TOP_CHANCE = 1e-4

# By its name in the legend, each line's x and y values.
Series = Mapping[str, tuple[Any, Any]]


def chart(title: str, caption: str, draw: Callable[..., object], panels: int = 1, is_wide: bool = False) -> Part:
    """A chart in the reports' style, as a part of a page.

    Args:
        draw: Is called with the axes of each panel. The first panel's lines make the legend.
        is_wide: Whether it takes the page's whole width, as several panels always do.
    """
    is_wide = is_wide or panels > 1
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=_WIDE_SIZE if is_wide else _NARROW_SIZE, layout="constrained")
        [axes] = figure.subplots(1, panels, squeeze=False)
        draw(*axes)
        handles, labels = axes[0].get_legend_handles_labels()
        if labels:
            figure.legend(handles, labels, loc="outside upper left", ncols=8 if is_wide else 4)
        svg = _as_svg(figure)
    return Part(title, caption, svg=svg, is_wide=is_wide)


def _as_svg(figure: Figure) -> str:
    """The `svg` element alone, without the preamble of an XML file."""
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata=_NO_METADATA)
    document = output.getvalue()
    return document[document.index("<svg") :]


def plot(axes: Any, series: Series, x_label: str, y_label: str, **style: Any) -> None:
    """Draw a line for each series: in grey for a baseline, and otherwise in the next colour."""
    colours = itertools.cycle(COLOURS)
    for name, (x, y) in series.items():
        shown = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).astype(int))
        if name in _BASELINE_DASHES:
            look = {"color": GREY, "linestyle": _BASELINE_DASHES[name]}
        else:
            look = {"color": next(colours)}
        axes.plot(np.asarray(x)[shown], np.asarray(y)[shown], label=name, linewidth=1.6, **look, **style)
    axes.set(xlabel=x_label, ylabel=y_label)


def ticked(n_dates: int) -> slice:
    """Which of so many dates along an axis get a tick."""
    step = math.ceil(n_dates / MOST_DATE_TICKS)
    return slice(None, None, step)


def as_percent(share: float, _position: object) -> str:
    """A tick's label, as Matplotlib asks for it."""
    return f"{100 * share:g}%"


def bars(axes: Any, labels: Sequence[str], heights: Any, x_label: str, y_label: str) -> None:
    """Draw a bar for each label."""
    axes.bar(labels, heights, color=COLOURS[0], width=0.7)
    axes.set(xlabel=x_label, ylabel=y_label)


def gmean_over_time(truth: np.ndarray, flags: Mapping[str, np.ndarray], skip: int, noun: str) -> list[Part]:
    """The chart of each contender's faded G-mean after the first `skip` items; none unless both classes occur."""
    judged = truth[skip:]
    if judged.all() or not judged.any():
        return []
    positions = np.arange(skip, len(truth))
    curves = {}
    for name, flag in flags.items():
        gmean = np.sqrt(faded_recalls(truth, flag).prod(axis=0))
        curves[name] = (positions, gmean[skip:])

    def draw(axes: Any) -> None:
        plot(axes, curves, f"{noun}, in time order", "G-mean")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))

    return [chart("Over time", "The G-mean of the flags, over about the last hundred of each class.", draw)]


def auc_by_period(labels: Sequence[str], aucs: Mapping[str, np.ndarray]) -> list[Part]:
    """The chart of each contender's AUC in each of the labelled periods."""
    places = np.arange(len(labels))
    curves = {name: (places, auc) for name, auc in aucs.items()}
    ticks = ticked(len(labels))

    def draw(axes: Any) -> None:
        axes.axhline(CHANCE_AUC, color=_GUIDE, linewidth=1)
        plot(axes, curves, "period from", "AUC", marker="o", markersize=3)
        axes.set_xticks(places[ticks], labels[ticks])

    return [chart("Over time", "The AUC among the items of each period. Chance is 0.5.", draw)]


def delays(delay: np.ndarray, wait: float, noun: str, horizon: float | None = None) -> list[Part]:
    """The histogram of some delays in seconds, with lines at the wait and any horizon; none if there are no delays."""
    if len(delay) == 0:
        return []
    low, high = _delay_axis(delay, wait, horizon)
    edges = np.geomspace(low, high, DELAY_BARS + 1)
    ticks = [tick for tick in _DELAY_TICKS if low <= tick <= high]

    def draw(axes: Any) -> None:
        axes.hist(np.clip(delay, low, high), edges, color=COLOURS[0], rwidth=0.88)
        axes.axvline(max(wait, low), color=COLOURS[1], label=f"the wait, {describe_duration(wait)}")
        if horizon:
            axes.axvline(max(horizon, low), color=COLOURS[2], label=f"the horizon, {describe_duration(horizon)}")
        axes.set(xscale="log", xlabel="delay; the first bar holds all shorter ones too", ylabel=noun)
        axes.set_xticks(ticks, list(map(describe_duration, ticks)))
        axes.minorticks_off()

    caption = f"{np.mean(delay > wait):.0%} of {noun} came after the wait"
    caption += f", and {np.mean(delay > horizon):.0%} after the horizon." if horizon else "."
    return [chart("How late the news comes", caption, draw)]


def _delay_axis(delay: np.ndarray, wait: float, horizon: float | None) -> tuple[float, float]:
    """The ends of an axis that holds nearly all the delays, and has room around the wait and the horizon."""
    short = np.quantile(delay, _FIRST_DELAY_QUANTILE)
    longest = delay.max()
    lowest_allowed = max(max(wait, longest) / _WIDEST_DELAY_RATIO, _SHORTEST_DELAY)
    low = max(min(short, wait / 2), lowest_allowed)
    past_longest = longest * 1.001  # so that it falls inside the last bar
    high = max(past_longest, 2 * wait, 2 * (horizon or 0), 1.0)
    return low, high


def calibration(happened: np.ndarray, chance: np.ndarray, name: str, what: str) -> list[Part]:
    """The reliability diagram of one model's chances of `what`; none with fewer items than bins."""
    if len(chance) < CALIBRATION_BINS:
        return []
    predicted, observed = reliability(happened, chance).T
    top = _HEADROOM * max(predicted.max(), observed.max(), _LEAST_TOP_CHANCE)

    def draw(axes: Any) -> None:
        _diagonal(axes, top)
        plot(axes, {name: (predicted, observed)}, "chance given", "share that happened", marker="o", markersize=4)

    return [chart("Calibration", f"The chance of {what}, in ten groups. The diagonal is exact.", draw)]


def gain(truth: np.ndarray, scores: Mapping[str, np.ndarray], noun: str, events: str) -> list[Part]:
    """The chart of each contender's cumulative gain; none without events. The last two words label its axes."""
    if not truth.any():
        return []
    shares = np.linspace(0, 1, _MOST_POINTS)
    curves = {}
    for name, score in scores.items():
        reviewed, caught = gain_curve(truth, score)
        curves[name] = (shares, np.interp(shares, reviewed, caught))

    def draw(axes: Any) -> None:
        _diagonal(axes, 1.0)
        plot(axes, curves, f"{noun} reviewed, highest score first", f"{events} caught")

    return [chart("What a review catches", "The diagonal is a review at random.", draw)]


def _diagonal(axes: Any, top: float) -> None:
    """Make both axes shares from 0 to `top`, and draw the line on which they are equal."""
    axes.plot([0, top], [0, top], color=_GUIDE, linewidth=1)
    axes.set(xlim=(0, top), ylim=(0, top * 1.01))
    axes.xaxis.set_major_formatter(as_percent)
    axes.yaxis.set_major_formatter(as_percent)
