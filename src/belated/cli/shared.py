"""Options and habits that several commands share."""

import gc
import glob
import inspect
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import belated
from belated.errors import InputError
from belated.report.terminal import progress_bar, tell

if TYPE_CHECKING:
    from belated.learners.base import Model
    from belated.learners.foreign.recipes import Recipe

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


class NameOrReference(click.Choice[str]):
    """The name of one of belated's models, or MODULE:NAME for the user's own. Nothing is imported here."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(list(names), case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if is_reference(value) else super().convert(value, param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"[{'|'.join(self.choices)}|MODULE:NAME]"

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        return f"{super().get_invalid_choice_message(value, ctx)} For a model of your own, give MODULE:NAME."


def is_reference(name: str) -> bool:
    """Whether a model's name is MODULE:NAME."""
    return ":" in name


def bundle(*options: Decorator) -> Decorator:
    """Several options as one decorator. `--help` lists them in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _parse_share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        number = float(text.rstrip("% "))
    except ValueError:
        raise click.BadParameter("give a share such as 0.1 or 10%.") from None
    return number / 100 if "%" in text else number


def _take_tuned(context: click.Context, option: click.Parameter, path: Path | None) -> None:
    """What `belated tune` chose becomes the command's defaults."""
    if not path:
        return
    try:
        tuned = json.loads(path.read_bytes())
        # Only the user may name a module to import, never a file.
        model = MODEL_NAME.convert(tuned["model"], option, context)
        settings = [f"{name}={value}" for name, value in tuned["settings"].items()]
        defaults = {"names": [model], "name": model, "wait": str(tuned["wait"])}
        if "horizon" in tuned:
            defaults["horizon"] = str(tuned["horizon"])
    except ValueError, KeyError, TypeError, AttributeError, RecursionError, click.BadParameter:
        raise click.BadParameter("give a file that belated tune --out wrote.") from None
    context.meta["tuned file"] = path
    context.meta["tuned settings"] = settings
    context.default_map = defaults


def _after_tuned_settings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return (*context.meta.get("tuned settings", ()), *given)


def share_option(name: str, help: str) -> Decorator:
    """An option that takes a share, such as 0.1 or 10%."""
    return click.option(name, metavar="SHARE", callback=_parse_share, help=help)


def columns_option(name: str, help: str) -> Decorator:
    """An option that takes a column's name, and may be repeated."""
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
    callback=_after_tuned_settings,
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

    if not has_parts(source):
        return
    for output in outputs:
        check_output(output, find_parts(source))
        if would_be_part(output, source):
            raise InputError(f"The next run would take {output} for a part of {source}. Write it somewhere else.")


def make_models(names: tuple[str, ...], options: dict[str, Any]) -> dict[str, Model]:
    """Make the stream models that a command was given.

    Args:
        names: Those of belated's own models, or MODULE:NAME. With none, the default model is made.
        options: The command's. The models' options are taken out, but for the horizon, which judging needs too.

    Returns:
        The models by name, in the order given.
    """
    from belated.learners.base import Offer, offers_of, require_offer

    names = names or (DEFAULT_MODEL,)
    settings = dict(map(parse_setting, options.pop("settings")))
    seed = options.pop("seed")
    terms = {name: options.pop(name) for name in HINDSIGHT_OPTIONS}
    options["horizon"] = terms["horizon"] or settings.get("horizon")

    classes = {name: getattr(belated, MODELS[name]) for name in names if not is_reference(name)}
    recipes = load_recipes(names)
    has_budget_or_costs = any(value is not None for name, value in terms.items() if name != "horizon")
    if has_budget_or_costs and not recipes:
        require_offer(offers_of(classes.values()), Offer.CHANCES)

    own_settings = share_out(settings, classes, recipes)
    models = {name: configure(kind, own_settings[name], seed=seed, **terms) for name, kind in classes.items()}
    for name, recipe in recipes.items():
        from belated.learners.foreign.model import as_stream_model

        models[name] = as_stream_model(recipe.make(seed, own_settings[name]), name)
        options["horizon"] = options["horizon"] or models[name].terms.horizon
    return {name: models[name] for name in names}


def load_recipes(names: Iterable[str]) -> dict[str, Recipe]:
    """Import each of the names that is MODULE:NAME."""
    references = list(filter(is_reference, names))
    if not references:
        return {}
    from belated.learners.foreign.recipes import Recipe

    recipes = {reference: Recipe.load(reference) for reference in references}
    for reference, recipe in recipes.items():
        if recipe.has_grid:
            tell(f"Only reproduce searches the grid of {reference}. Here it has its own settings, and those of --set.")
    return recipes


def share_out(
    settings: Mapping[str, Any], classes: Mapping[str, type], recipes: Mapping[str, Recipe]
) -> dict[str, dict[str, Any]]:
    """By each model's name, those of the settings that it has. A setting that no model has is refused."""
    accepted = {name: list(inspect.signature(kind).parameters) for name, kind in classes.items()}
    accepted |= {name: recipe.accepted(settings) for name, recipe in recipes.items()}
    choices = list(dict.fromkeys(setting for each in accepted.values() for setting in each))
    for setting in settings:
        if setting not in choices:
            raise InputError(f"--set names {setting!r}, but the settings here are {', '.join(choices) or 'none'}.")
    return {name: {key: settings[key] for key in settings if key in accepted[name]} for name in accepted}


def configure(kind: type, settings: Mapping[str, Any], **defaults: Any) -> Any:
    """An instance of one of belated's classes. It gets the settings, and those of the defaults that it takes."""
    parameters = inspect.signature(kind).parameters
    taken = {name: value for name, value in defaults.items() if name in parameters and value is not None}
    return kind(**{**taken, **settings})


def parse_setting(setting: str) -> tuple[str, Any]:
    """The name and the value of one `--set`. A value is a number, true or false, or else text.

    >>> parse_setting("n-trees=40")
    ('n_trees', 40)
    """
    name, _, value = setting.partition("=")
    return name.strip().replace("-", "_"), _parse_value(value.strip())


def _parse_value(text: str) -> Any:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def prints_to_stderr() -> AbstractContextManager[Any]:
    """While a user's model runs, so that what it prints does not mix with the results."""
    return redirect_stdout(sys.stderr)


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

        def on_end(self, ended: Any) -> None:
            # Most of what compiling made stays in use, so the garbage collector would walk it again and again in vain.
            if ended.data["dispatcher"].py_func.__module__.startswith("belated."):
                gc.freeze()

    with event.install_listener("numba:compile", Notice()), progress_bar(description, total) as advance:
        yield advance
