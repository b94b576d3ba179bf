"""`belated tune` and `belated reproduce`."""

import json
import time
from pathlib import Path
from typing import Any

import click

from belated.cli import reading, shared
from belated.report.terminal import figure, show, show_json, table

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
@shared.seed_option
@_runner_options
@reading.stream_options
def tune(
    path: Path,
    name: str,
    early: float,
    out: Path | None,
    settings: tuple[str, ...],
    wait: str,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **layout: Any,
) -> None:
    """Choose settings and the wait on a stream's early part, and confirm them on the rest.

    What --set names stays fixed. --wait is tried beside the quartiles of the delays.
    """
    from belated.data.durations import as_duration
    from belated.experiments.grid import Runner
    from belated.experiments.tune import tune
    from belated.io.output import replacing
    from belated.report import streams
    from belated.report.verdict import verdict
    from belated.stream.reading import refuse_slips

    how_to_read, rejects = reading.take_options(layout)
    shared.check_outputs([out, rejects], [path])
    model, fixed = (
        shared.configure({name: shared.MODELS[name]}, settings, seed=seed)[name],
        dict(map(shared.parse_setting, settings)),
    )
    stream = reading.read_history(path, how_to_read, rejects, as_duration(wait, "--wait"))
    refuse_slips(stream.history, **{"--wait": wait})
    result = tune(stream, model, wait, early, set(fixed), Runner(jobs, scheduler), shared.working)
    choice, metrics = {"model": name, "wait": result.wait, "settings": fixed | result.settings}, result.rest.metrics
    if out:
        with replacing(out) as file:
            file.write(json.dumps(choice, indent=2).encode() + b"\n")
    if as_json:
        show_json(
            {
                **choice,
                "early_items": result.early_items,
                "early": result.early,
                "rest": streams.as_document(result.rest),
            }
        )
        return
    flags = [
        f"--model {name} --wait {result.wait}",
        *(f"--set {key}={value}" for key, value in (fixed | result.settings).items()),
    ]
    rows = [
        [key, *map(figure, (result.early.get(key), figures["gmean"], figures["auc"]))]
        for key, figures in metrics.items()
    ]
    changed = verdict(
        "On the rest, the choice", metrics["tuned"], "the default", metrics["default"], {"gmean": "G-mean"}
    )
    show(
        f"Of {result.candidates} candidates on the first {result.early_items:,} items, the choice is:",
        " ".join(flags),
        "",
        *table(["", "G-mean, early", "G-mean, rest", "AUC, rest"], rows),
        "",
        *(changed if result.settings or result.wait != wait else ["No candidate was clearly better than the default."]),
        *streams.verdicts(result.rest)[:1],
        *result.rest.notes,
    )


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
@_runner_options
def reproduce(
    paper: str, out: Path, data: Path | None, seeds: int | None, jobs: int | None, scheduler: str | None, as_json: bool
) -> None:
    """Rerun a paper's experiments, and write results.csv and report.html.

    Without --data, it downloads the paper's data from GitHub. An interrupted run resumes where it stopped.
    """
    from belated.experiments.grid import Runner
    from belated.experiments.reproduce import reproduce

    start = time.perf_counter()
    page, missing = reproduce(paper, out, data, seeds, Runner(jobs, scheduler, out / "cells"), shared.working)
    seconds = time.perf_counter() - start
    if as_json:
        show_json({"verdicts": page.verdicts, "claims": page.parts[0].rows[1:], "missing": missing, "seconds": seconds})
    else:
        header, *claims = page.parts[0].rows
        show(
            *page.verdicts,
            "",
            *table(header, claims),
            "",
            f"Wrote {out / 'results.csv'} and {out / 'report.html'} in {seconds:,.0f} s.",
        )
