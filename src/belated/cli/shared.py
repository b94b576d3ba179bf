"""Options and habits that several commands share."""

import glob
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import belated
from belated.errors import InputError
from belated.report.terminal import progress_bar, tell

if TYPE_CHECKING:
    from belated.learners.base import Model

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

MODELS = {"hindsight": "Hindsight", "odasc": "ODaSC", "oob": "OOB", "ob": "OB"}
DEFAULT_MODEL = "hindsight"
HINDSIGHT_OPTIONS = ("horizon", "budget", "miss_cost", "false_alarm_cost")
MODEL_NAME = click.Choice(list(MODELS), case_sensitive=False)
INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


class _FileOrParts(click.Path):
    """A file, a folder, or a pattern that the shell has left as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if glob.has_magic(str(value)) else super().convert(value, param, ctx)


PARTS = _FileOrParts(exists=True, allow_dash=True, path_type=Path)


def bundle(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _parse_share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else float(text.rstrip("% ")) / (100 if "%" in text else 1)
    except ValueError:
        raise click.BadParameter("give a share such as 0.1 or 10%.") from None


def _take_tuned(context: click.Context, option: click.Parameter, path: Path | None) -> None:
    """What `belated tune` chose becomes the command's defaults."""
    if path:
        try:
            tuned, context.meta["tuned file"] = json.loads(path.read_bytes()), path
            context.meta["tuned settings"] = [f"{name}={value}" for name, value in tuned["settings"].items()]
            context.default_map = {"names": [tuned["model"]], "name": tuned["model"], "wait": str(tuned["wait"])}
            context.default_map |= {"horizon": str(tuned["horizon"])} if "horizon" in tuned else {}
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            raise click.BadParameter("give a file that belated tune --out wrote.") from None


def share_option(name: str, help: str) -> Decorator:
    return click.option(name, metavar="SHARE", callback=_parse_share, help=help)


def columns_option(name: str, help: str) -> Decorator:
    return click.option(name, metavar="COL", multiple=True, help=f"{help} May be repeated.")


seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="Random seed.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
predictions_option = click.option(
    "--predictions", type=OUTPUT, metavar="OUT.csv", help="Write each row's score and flag to this file."
)
memory_option = click.option(
    "--memory",
    type=click.IntRange(1),
    metavar="N",
    help="Items remembered for late events.  [default: a million, and open ones]",
)
tuned_option = click.option(
    "--tuned",
    type=INPUT,
    metavar="FILE",
    is_eager=True,
    expose_value=False,
    callback=_take_tuned,
    help="Use the model, wait and settings that tune chose.",
)
report_option = click.option("--report", type=OUTPUT, metavar="OUT.html", help="Write a page that opens offline.")
wait_option = click.option(
    "--wait",
    metavar="DURATION",
    help="After this long with no event, an item is presumed negative.  [default: 15d, or fitted]",
)
settings_option = click.option(
    "--set",
    "settings",
    callback=lambda context, option, given: (*context.meta.get("tuned settings", ()), *given),
    metavar="NAME=VALUE",
    multiple=True,
    help="A model setting, such as n_trees=40.",
)
_COST = click.FloatRange(0, min_open=True)
cost_options = bundle(
    click.option("--miss-cost", type=_COST, metavar="COST", help="Flag by costs: that of a missed event."),
    click.option("--false-alarm-cost", type=_COST, metavar="COST", help="That of a needless flag.  [default: 1]"),
)
horizon_option = click.option(
    "--horizon", metavar="DURATION", help="Predict, and judge by, an event this soon.  [default: 6 waits, or fitted]"
)
amount_option = click.option("--amount", metavar="COL", help="What each item puts at stake.")
hindsight_options = bundle(
    horizon_option,
    share_option("--budget", "Flag this share of items, such as 10%."),
    cost_options,
)
explain_option = click.option("--explain", is_flag=True, help="Add the features that raised and lowered each score.")
suspects_option = click.option(
    "--suspects",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    help="List N presumed negatives that may hide an event.",
)


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before any work: no output may take the place of another, or of any file that the command reads."""
    from belated.io.output import check_output

    context = click.get_current_context()
    inputs = [*inputs, context.meta.get("tuned file"), context.params.get("events"), context.params.get("retract")]
    for place, output in enumerate(outputs):
        if output:
            check_output(output, [*inputs, *outputs[:place]])
    for source in filter(None, inputs):
        if source.is_dir() or not source.exists():
            _check_outputs_beside_parts([output for output in outputs if output], source)


def _check_outputs_beside_parts(outputs: list[Path], source: Path) -> None:
    from belated.io.folders import find_parts, has_parts, would_be_part
    from belated.io.output import check_output

    for output in outputs if has_parts(source) else ():
        check_output(output, find_parts(source))
        if would_be_part(output, source):
            raise InputError(f"The next run would take {output} for a part of {source}. Write it somewhere else.")


def make_models(names: tuple[str, ...], options: dict[str, Any]) -> dict[str, Model]:
    """Make the models, and take their options out of a command's; but for the horizon, which judging needs too."""
    from belated.learners.base import Offer, offers_of, require_offer

    names, settings, seed = names or (DEFAULT_MODEL,), options.pop("settings"), options.pop("seed")
    chosen = {key: options.pop(key) for key in HINDSIGHT_OPTIONS}
    if any(value is not None for name, value in chosen.items() if name != "horizon"):
        require_offer(offers_of(getattr(belated, MODELS[name]) for name in names), Offer.CHANCES)
    options["horizon"] = chosen["horizon"] or dict(map(parse_setting, settings)).get("horizon")
    return configure({name: MODELS[name] for name in names}, settings, seed=seed, **chosen)


def configure(classes: dict[str, str], settings: tuple[str, ...], **defaults: Any) -> dict[str, Any]:
    """An instance of each of the package's named classes, with those of the settings that it has."""
    kinds = {name: getattr(belated, kind) for name, kind in classes.items()}
    known = {name: list(inspect.signature(kind).parameters) for name, kind in kinds.items()}
    choices = list(dict.fromkeys(setting for each in known.values() for setting in each))
    given = dict(map(parse_setting, settings))
    if unknown := [setting for setting in given if setting not in choices]:
        raise InputError(f"--set names {unknown[0]!r}, but the settings here are {', '.join(choices)}.")
    values = {key: value for key, value in defaults.items() if value is not None} | given
    return {name: kind(**{key: values[key] for key in known[name] if key in values}) for name, kind in kinds.items()}


def parse_setting(setting: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in setting.partition("="))
    for kind in (int, float):
        with suppress(ValueError):
            return name.replace("-", "_"), kind(value)
    return name.replace("-", "_"), {"true": True, "false": False}.get(value.lower(), value)


@contextmanager
def working(description: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """A progress bar for numeric work, and a word when a first run has to compile."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: object) -> None:
            if not self.given:
                self.given = True
                tell("Compiling for this machine. Later runs start at once.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()), progress_bar(description, total) as advance:
        yield advance
