"""`belated tune` and `belated reproduce`."""

import json
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import reading, shared
from belated.report.terminal import show, show_json, table, tell

if TYPE_CHECKING:
    from belated.experiments.standings import Report

_runner_options = shared.bundle(
    click.option("--jobs", type=click.IntRange(1, 1_024), metavar="N", help="Processes.  [default: one for each core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    shared.json_option,
)


@click.command()
@click.argument("path", metavar="STREAM", type=shared.INPUT)
@click.option("--model", "name", type=shared.MODEL_NAME, default=shared.DEFAULT_MODEL)
@click.option("--early", type=click.FloatRange(0.01, 0.9), metavar="SHARE", default=0.3, help="The part to choose on.")
@click.option("--out", type=shared.OUTPUT, metavar="FILE", help="Save the choice, for --tuned.")
@shared.settings_option
@shared.wait_option
@shared.hindsight_options
@shared.amount_option
@shared.seed_option
@_runner_options
@reading.outcome_options
@reading.stream_options
def tune(
    path: Path,
    name: str,
    early: float,
    out: Path | None,
    wait: str | None,
    amount: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Choose settings and the wait on a stream's early part, and confirm them on the rest.

    It goes by the figure that evaluate's verdict would. What --set names stays fixed. --wait is tried beside the
    quartiles of the delays.
    """
    from belated.data.durations import describe_duration
    from belated.evaluation.extras import Wishes
    from belated.evaluation.study import Asked
    from belated.experiments.evaluate import asking, question_of
    from belated.experiments.grid import Runner
    from belated.experiments.tune import EXACT_DIGITS, early_part, has_both_classes, tune
    from belated.io.output import replacing
    from belated.report import streams, tuning

    how_to_read, rejects = reading.take_options(options)
    shared.check_outputs([out, rejects], [path])
    fixed = dict(map(shared.parse_setting, options["settings"]))
    model = shared.make_models((name,), options)[name]
    asked = Asked(wait, options["horizon"])
    study = reading.study_file(path, how_to_read, rejects, asked, Wishes(amount=amount))
    stream, extras = replace(study, with_ids=False).finish()
    _, early_history = early_part(stream.history, early)
    if not has_both_classes(early_history, question_of(study, model.terms)):  # its horizons must end within it
        study = replace(study, durations=asked.fitted(early_history, how_to_read, float(early_history.time[-1])))
    tell(*filter(None, [study.durations.reason]))
    question = question_of(study, model.terms)
    runner = Runner(jobs, scheduler)
    result = tune(stream, extras, asking(model, question), question, early, set(fixed), runner, shared.working)
    choice = {
        "model": name,
        "wait": result.choice.wait,
        "horizon": describe_duration(question.horizon, digits=EXACT_DIGITS),
        "settings": fixed | result.choice.settings,
    }
    if out:
        with replacing(out) as file:
            file.write(json.dumps(choice, indent=2).encode() + b"\n")
    if as_json:
        early_figures = {"metric": result.rest.lead_metric, "early_items": result.early_items, "early": result.early}
        show_json({**choice, **early_figures, "rest": streams.as_document(result.rest)})
    else:
        heading = f"Of {result.candidates} candidates on the first {result.early_items:,} items, the choice is:"
        show(heading, *tuning.as_lines(choice, result.early, result.rest, result.is_default))


@click.command()
@click.argument("paper", type=click.Choice(["odasc", "iml"], case_sensitive=False))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", required=True)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Read the data here, and download nothing.",
)
@click.option("--seeds", type=click.IntRange(1, 1_000), metavar="N", help="[default: the paper's 30 or 20]")
@click.option("--add", "added", metavar="MODULE:NAME", multiple=True, help="Run your own model too. May be repeated.")
@_runner_options
def reproduce(
    paper: str,
    out: Path,
    data: Path | None,
    seeds: int | None,
    added: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Rerun a paper's experiments, and write results.csv and report.html.

    Without --data, it downloads the paper's data from GitHub. An interrupted run resumes where it stopped.

    --add imports a River or scikit-learn classifier, or a class or function that makes one; for odasc, a
    belated.StreamLearner too. Its attribute grid, such as {"C": [0.1, 1, 10]}, gives the settings to tune.
    """
    from belated.experiments.grid import Runner
    from belated.experiments.reproduce import reproduce
    from belated.learners.foreign.recipes import Recipe

    start = time.perf_counter()
    runner = Runner(jobs, scheduler, out / "cells")
    with shared.prints_to_stderr():
        recipes = [Recipe.load(reference) for reference in dict.fromkeys(added)]
        report, missing = reproduce(paper, out, data, seeds, runner, shared.working, recipes)
    seconds = time.perf_counter() - start
    if as_json:
        show_json(_as_document(report) | {"missing": missing, "seconds": seconds})
    else:
        show(*_as_lines(report), f"Wrote {out / 'results.csv'} and {out / 'report.html'} in {seconds:,.0f} s.")


def _as_document(report: Report) -> dict[str, Any]:
    _, *claims = report.claims
    return {
        "verdicts": report.page.verdicts,
        "claims": claims,
        "ranks": {each.metric: each.as_document() for each in report.standings},
        "comparisons": [each._asdict() for each in report.comparisons],
    }


def _as_lines(report: Report) -> list[str]:
    from belated.experiments.standings import comparison_rows

    header, *claims = report.claims
    lines = [*report.page.verdicts, "", *table(header, claims), ""]
    for method, comparisons in groupby(report.comparisons, lambda comparison: comparison.method):
        header, *rows = comparison_rows(list(comparisons))
        lines += [f"{method}, by Wilcoxon's test after Holm's correction:", *table(header, rows, left=2), ""]
    return lines
