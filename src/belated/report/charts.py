"""The charts of the reports, as inline SVG. Users' text goes in the page around them, never in here."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from belated.data.durations import DAY, describe_duration
from belated.evaluation.metrics import faded_recalls, gain_curve, reliability
from belated.report.page import Part

_INK, GREY = "#5b6675", "#8b95a3"
COLOURS = ["#0b6fb8", "#d9730d", "#1a936f", "#b0468c", "#7057c9", "#a38a00", "#c23b3b"]
_GREY_DASHES = {"baseline": "--", "size-rule": "--", "knn": ":", "logistic": "--"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "belated",
    "font.family": "sans-serif",
    "font.size": 10,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left", "legend.frameon"), False),
    **dict.fromkeys(("axes.grid", "axes.axisbelow"), True),
    "axes.grid.axis": "y",
    "axes.edgecolor": "#aab3bf",
    "grid.color": "#e3e7ec",
    "ytick.major.size": 0,
}
_MOST_POINTS = 400

Series = Mapping[str, tuple[Any, Any]]


def chart(title: str, caption: str, draw: Callable[..., object], panels: int = 1, is_wide: bool = False) -> Part:
    """`draw` gets the axes of each panel. The first panel's lines make the legend."""
    is_wide = is_wide or panels > 1
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(11, 3.1) if is_wide else (5.3, 3.5), layout="constrained")
        axes = figure.subplots(1, panels, squeeze=False)[0]
        draw(*axes)
        handles, labels = axes[0].get_legend_handles_labels()
        if labels:
            figure.legend(handles, labels, loc="outside upper left", ncols=8 if is_wide else 4)
        figure.savefig(
            output := io.StringIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return Part(title, caption, svg="<svg" + output.getvalue().partition("<svg")[2], is_wide=is_wide)


def plot(axes: Any, series: Series, x_label: str, y_label: str, **style: Any) -> None:
    """Trivial rivals are grey."""
    colours = iter(COLOURS)
    for name, (x, y) in series.items():
        shown = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).astype(int))
        look = {"color": GREY, "linestyle": _GREY_DASHES[name]} if name in _GREY_DASHES else {"color": next(colours)}
        axes.plot(np.asarray(x)[shown], np.asarray(y)[shown], label=name, linewidth=1.6, **look, **style)
    axes.set(xlabel=x_label, ylabel=y_label)


def bars(axes: Any, labels: Sequence[str], heights: Any, x_label: str, y_label: str) -> None:
    axes.bar(labels, heights, color=COLOURS[0], width=0.7)
    axes.set(xlabel=x_label, ylabel=y_label)


def gmean_over_time(truth: np.ndarray, flags: Mapping[str, np.ndarray], skip: int, noun: str) -> list[Part]:
    if not 0 < truth[skip:].sum() < len(truth[skip:]):
        return []

    def draw(axes: Any) -> None:
        curves = {name: np.sqrt(faded_recalls(truth, flag).prod(axis=0))[skip:] for name, flag in flags.items()}
        plot(
            axes,
            {name: (skip + np.arange(len(each)), each) for name, each in curves.items()},
            f"{noun}, in time order",
            "G-mean",
        )
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))

    return [chart("Over time", "The G-mean of the flags, over about the last hundred of each class.", draw)]


def auc_by_period(labels: Sequence[str], aucs: Mapping[str, np.ndarray]) -> list[Part]:
    places = np.arange(len(labels))

    def draw(axes: Any) -> None:
        axes.axhline(0.5, color="#cfd5dc", linewidth=1)
        plot(
            axes, {name: (places, each) for name, each in aucs.items()}, "period from", "AUC", marker="o", markersize=3
        )
        step = -(-len(labels) // 4)
        axes.set_xticks(places[::step], labels[::step])

    return [chart("Over time", "The AUC among the items of each period. Chance is 0.5.", draw)]


def delays(delay: np.ndarray, wait: float, noun: str, horizon: float | None = None) -> list[Part]:
    if len(delay) == 0:
        return []
    low, high = np.quantile(delay, [0.02, 1.0])
    low, high = (
        max(min(low, wait / 2), max(wait, high) / 10_000, 1e-3),
        max(high * 1.001, 2 * wait, 2 * (horizon or 0), 1.0),
    )
    ticks = [
        each
        for each in (1, 60, 3_600, DAY, 7 * DAY, 30 * DAY, 100 * DAY, 365 * DAY, 3_650 * DAY)
        if low <= each <= high
    ]

    def draw(axes: Any) -> None:
        axes.hist(np.clip(delay, low, high), np.geomspace(low, high, 31), color=COLOURS[0], rwidth=0.88)
        axes.axvline(max(wait, low), color=COLOURS[1], label=f"the wait, {describe_duration(wait)}")
        if horizon:
            axes.axvline(max(horizon, low), color=COLOURS[2], label=f"the horizon, {describe_duration(horizon)}")
        axes.set(xscale="log", xlabel="delay; the first bar holds all shorter ones too", ylabel=noun)
        axes.set_xticks(ticks, list(map(describe_duration, ticks)))
        axes.minorticks_off()

    caption = f"{np.mean(delay > wait):.0%} of {noun} came after the wait"
    caption += f", and {np.mean(delay > horizon):.0%} after the horizon." if horizon else "."
    return [chart("How late the news comes", caption, draw)]


def calibration(happened: np.ndarray, chance: np.ndarray, name: str, what: str) -> list[Part]:
    if len(chance) < 10:
        return []
    predicted, observed = reliability(happened, chance).T

    def draw(axes: Any) -> None:
        _diagonal(axes, 1.08 * max(predicted.max(), observed.max(), 1e-4))
        plot(axes, {name: (predicted, observed)}, "chance given", "share that happened", marker="o", markersize=4)

    return [chart("Calibration", f"The chance of {what}, in ten groups. The diagonal is exact.", draw)]


def gain(truth: np.ndarray, scores: Mapping[str, np.ndarray], noun: str, events: str) -> list[Part]:
    if not truth.any():
        return []
    shares = np.linspace(0, 1, _MOST_POINTS)

    def draw(axes: Any) -> None:
        _diagonal(axes, 1.0)
        curves = {name: (shares, np.interp(shares, *gain_curve(truth, score))) for name, score in scores.items()}
        plot(axes, curves, f"{noun} reviewed, highest score first", f"{events} caught")

    return [chart("What a review catches", "The diagonal is a review at random.", draw)]


def _diagonal(axes: Any, top: float) -> None:
    axes.plot([0, top], [0, top], color="#cfd5dc", linewidth=1)
    axes.set(xlim=(0, top), ylim=(0, top * 1.01))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
