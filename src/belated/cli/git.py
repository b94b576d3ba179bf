"""`belated git`: commit risk."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import shared
from belated.errors import InputError
from belated.report.terminal import printable, progress_bar, show, show_json, tell

if TYPE_CHECKING:
    from belated.git.project import Project, Setup
    from belated.git.risk.review import Review

_FORMATS = ("text", "markdown", "json", "sarif", "github")
_GATE_FAILED = 3
_LEAST_FOR_A_BAR = 200  # commits

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_repository_options = shared.bundle(
    click.option("--repo", type=_FOLDER, metavar="PATH", default=".", help="The repository."),
    click.option("--cache", type=_FOLDER, metavar="DIR", help="[default: belated/ in the git directory]"),
    click.option("--config", type=_FILE, metavar="FILE", help="[default: .belated.toml]"),
    click.option("--fixes", type=_FILE, metavar="FILE", help="A tracker's export of bug keys, or of commit ids."),
    click.option("--no-renames", is_flag=True, help="Count a renamed file as deleted and added."),
    shared.json_option,
)
_model_options = shared.bundle(
    click.option("--model", type=click.Choice(["hindsight", "odasc"], case_sensitive=False), default="hindsight"),
    shared.seed_option,
)


def _parse_also(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[tuple[str, Path]]:
    outputs = []
    for pair in given:
        form, _, file = pair.partition("=")
        if form not in _FORMATS or not file:
            raise click.BadParameter(f"give FORMAT=FILE, where FORMAT is one of {', '.join(_FORMATS)}.")
        outputs.append((form, Path(file)))
    return outputs


@click.group()
def git() -> None:
    """Score the commits of a git repository."""


@git.command()
@click.argument("change", metavar="[REV | RANGE]", required=False)
@click.option("--staged", is_flag=True, help="Score what is staged, as if it were committed.")
@click.option("--format", "form", type=click.Choice(_FORMATS), default="text")
@click.option("--also", metavar="FORMAT=FILE", multiple=True, callback=_parse_also, help="Write another format too.")
@click.option(
    "--fail-above",
    type=click.FloatRange(0, 100),
    metavar="PERCENTILE",
    help="Exit 3 if the whole change, or a commit, ranks higher.",
)
@click.option("--fail-unassessed", is_flag=True, help="Exit 3 if a file can't be assessed, such as a lockfile.")
@_model_options
@_repository_options
def score(
    change: str | None,
    staged: bool,
    form: str,
    also: list[tuple[str, Path]],
    fail_above: float | None,
    fail_unassessed: bool,
    model: str,
    seed: int,
    as_json: bool,
    **place: Any,
) -> None:
    """Say which changes deserve a closer look, where, and why.

    By default it scores HEAD. A range such as main...feature, or a merge, gets one headline for its net diff, with
    its commits below.
    """
    from belated.git.risk.model import Scorer
    from belated.git.risk.review import review_change, review_staged
    from belated.io.output import replacing

    if staged and change:
        raise InputError("--staged takes no commit or range. Give one or the other.")
    shared.check_outputs([file for _, file in also], [place["config"], place["fixes"]])
    form = "json" if as_json else form
    working = partial(shared.working, "Scoring")
    if staged:
        review = review_staged(_setup(**place), Scorer(model, seed), working)
    else:
        review = review_change(_setup(**place), change or "HEAD", Scorer(model, seed), working)
    tell(*review.notes)
    for other_form, path in also:
        with replacing(path) as file:
            file.writelines(f"{printable(line)}\n".encode() for line in _written(review, other_form, fail_above))
    show(*_written(review, form, fail_above))
    _apply_gate(review, fail_above, fail_unassessed)


@git.command()
@click.argument("rev", default="HEAD")
@_repository_options
def labels(rev: str, as_json: bool, **place: Any) -> None:
    """Show what was taken for a fix and for code, with samples."""
    from belated.git.labels.survey import survey
    from belated.git.shown.labels import survey_lines

    with _opened(**place) as project:
        project.visit(project.repository.require_commit(rev))
        found = survey(project)
    if as_json:
        show_json(found)
    else:
        show(*survey_lines(found))


@git.command()
@click.argument("rev", default="HEAD")
@shared.predictions_option
@shared.report_option
@_model_options
@_repository_options
def backtest(
    rev: str, predictions: Path | None, report: Path | None, model: str, seed: int, as_json: bool, **place: Any
) -> None:
    """Replay the history, and judge the scores beside lines of code added."""
    from belated.git.risk import backtest
    from belated.git.risk.model import Scorer
    from belated.git.shown.backtest import backtest_lines, backtest_page, backtest_verdict
    from belated.io.output import save_csv

    shared.check_outputs([predictions, report], [place["config"], place["fixes"]])
    with _opened(**place) as project:
        project.visit(project.repository.require_commit(rev))
        with shared.working("Replaying") as advance:
            result = backtest.backtest(project, Scorer(model, seed), advance)
        if predictions:
            save_csv(predictions, backtest.predictions(project, result))
    if report:
        backtest_page(result, place["repo"].resolve().name).save(report)
    if as_json:
        show_json({**result.counts, **result.metrics, "margins": result.margins, "verdict": backtest_verdict(result)})
    else:
        show(*backtest_lines(result))


@git.command()
@click.argument("rev")
@_repository_options
def explain(rev: str, as_json: bool, **place: Any) -> None:
    """Show why a commit has its label: the fix, and the blamed lines."""
    from belated.git.labels.explain import explain
    from belated.git.shown.labels import explanation_lines

    with _opened(**place) as project:
        story = explain(project, rev)
    if as_json:
        show_json(story)
    else:
        show(*explanation_lines(story))


@git.command()
@click.argument("rev", default="HEAD")
@click.option("--out", type=shared.OUTPUT, metavar="FILE", required=True, help="The CSV file to write.")
@_repository_options
def mine(rev: str, out: Path, as_json: bool, **place: Any) -> None:
    """Write the history as a stream file: a row for each commit that is no merge."""
    from belated.git.export import stream_columns
    from belated.io.output import save_csv

    shared.check_outputs([out], [place["config"], place["fixes"]])
    with _opened(**place) as project:
        columns = stream_columns(project, project.repository.require_commit(rev))
    save_csv(out, columns)
    commits = len(columns["id"])
    fixes = sum(columns["fix"])
    fixed = commits - columns["event_time"].count(None)
    if as_json:
        show_json({"commits": commits, "fixes": fixes, "fixed": fixed})
    else:
        show(f"Wrote {out}: {commits:,} commits, of which {fixes:,} are fixes and {fixed:,} later needed one.")


def _written(review: Review, form: str, fail_above: float | None) -> list[str]:
    """A review's lines in one of the formats."""
    from belated.git.shown import advice, annotations

    if form == "text":
        return advice.review_text(review)
    if form == "markdown":
        return advice.review_markdown(review)
    document = review.as_document()
    if form == "github":
        return annotations.github_commands(document, fail_above)
    if form == "sarif":
        document = annotations.sarif(document, fail_above)
    return json.dumps(document, indent=2, allow_nan=False).split("\n")


def _apply_gate(review: Review, fail_above: float | None, fail_unassessed: bool) -> None:
    from belated.git.shown.advice import gate_lines

    if fail_above is None and not fail_unassessed:
        return
    tell(*gate_lines(review, fail_above, fail_unassessed))
    if review.above(fail_above) or (fail_unassessed and review.unassessed):
        raise SystemExit(_GATE_FAILED)


def _setup(repo: Path, cache: Path | None, config: Path | None, fixes: Path | None, no_renames: bool) -> Setup:
    from belated.git.project import Setup

    tracker = None
    if fixes:
        from belated.git.labels.exports import read_export

        tracker = read_export(fixes, tell)
    return Setup(repo, cache, config, not no_renames, tracker, _progress)


@contextmanager
def _opened(**place: Any) -> Iterator[Project]:
    from belated.git.project import open_project

    with open_project(_setup(**place)) as project:
        yield project
        tell(*project.notes)


def _progress(description: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
    return progress_bar(description, total) if total > _LEAST_FOR_A_BAR else nullcontext(lambda done: None)
