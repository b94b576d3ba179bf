"""`belated git`: commit risk."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import shared
from belated.errors import InputError
from belated.report.terminal import progress_bar, show, show_json, tell

if TYPE_CHECKING:
    from belated.git.project import Project

_FOLDER = click.Path(file_okay=False, path_type=Path)
_repository_options = shared.bundle(
    click.option("--repo", type=_FOLDER, metavar="PATH", default=".", help="The repository."),
    click.option("--cache", type=_FOLDER, metavar="DIR", help="[default: belated/ in the git directory]"),
    click.option("--config", type=shared.INPUT, metavar="FILE", help="[default: .belated.toml]"),
    click.option("--no-renames", is_flag=True, help="Count a renamed file as deleted and added."),
    shared.json_option,
)
_model_options = shared.bundle(
    click.option("--model", type=click.Choice(["hindsight", "odasc"], case_sensitive=False), default="hindsight"),
    shared.seed_option,
)


@click.group()
def git() -> None:
    """Score the commits of a git repository."""


@git.command()
@click.argument("change", metavar="[REV | RANGE]", required=False)
@click.option("--staged", is_flag=True, help="Score what is staged, as if it were committed.")
@click.option("--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text")
@click.option(
    "--fail-above", type=click.FloatRange(0, 100), metavar="PERCENTILE", help="Exit 3 if a commit ranks higher."
)
@_model_options
@_repository_options
def score(
    change: str | None,
    staged: bool,
    form: str,
    fail_above: float | None,
    model: str,
    seed: int,
    as_json: bool,
    **place: Any,
) -> None:
    """Say which changes deserve a closer look, and why.

    By default it scores HEAD. A range such as main..feature, or a merge, is scored commit by commit, riskiest first.
    """
    if staged and change:
        raise InputError("--staged takes no commit or range. Give one or the other.")
    with _opened(**place) as project:
        positions = project.visit_staged() if staged else project.visit_change(change or "HEAD")
        from belated.git import wording
        from belated.git.advice import advise

        with shared.working("Scoring"):
            advice, trust = advise(project, positions, model, seed)
    advice = [replace(each, id="staged") for each in advice] if staged else advice
    above = [each for each in advice if fail_above is not None and (each.percentile or 0) > fail_above]
    if as_json or form == "json":
        show_json({"commits": list(map(asdict, advice)), "trust": trust})
    else:
        show(*(wording.advice_markdown if form == "markdown" else wording.advice_lines)(advice, trust))
    if above:
        tell(f"{len(above)} of {len(advice)} changes rank above percentile {fail_above:g}.")
        raise SystemExit(3)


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
    from belated.git import wording
    from belated.git.backtest import backtest
    from belated.io.output import save_csv

    shared.check_outputs([predictions, report], [place["config"]])
    with _opened(**place) as project:
        project.visit(project.repository.require_commit(rev))
        with shared.working("Replaying") as advance:
            result = backtest(project, model, seed, advance)
    if predictions:
        save_csv(predictions, result.predictions)
    if report:
        from belated.git.page import backtest_page

        backtest_page(result, place["repo"].resolve().name).save(report)
    if as_json:
        show_json(
            {**result.counts, **result.metrics, "margins": result.margins, "verdict": wording.backtest_verdict(result)}
        )
    else:
        show(*wording.backtest_lines(result))


@git.command()
@click.argument("rev")
@_repository_options
def explain(rev: str, as_json: bool, **place: Any) -> None:
    """Show why a commit has its label: the fix, and the blamed lines."""
    from belated.git import wording
    from belated.git.explain import explain

    with _opened(**place) as project:
        story = explain(project, rev)
    if as_json:
        show_json(story)
    else:
        show(*wording.explanation_lines(story))


@git.command()
@click.argument("rev", default="HEAD")
@click.option("--out", type=shared.OUTPUT, metavar="FILE", required=True, help="The CSV file to write.")
@_repository_options
def mine(rev: str, out: Path, as_json: bool, **place: Any) -> None:
    """Write the history as a stream file: a row for each commit that is no merge."""
    from belated.git.kamei import stream_columns
    from belated.io.output import save_csv

    shared.check_outputs([out], [place["config"]])
    with _opened(**place) as project:
        columns = stream_columns(project, project.repository.require_commit(rev))
    save_csv(out, columns)
    commits, fixes = len(columns["id"]), sum(columns["fix"])
    fixed = commits - columns["event_time"].count(None)
    if as_json:
        show_json({"commits": commits, "fixes": fixes, "fixed": fixed})
    else:
        show(f"Wrote {out}: {commits:,} commits, of which {fixes:,} are fixes and {fixed:,} later needed one.")


@contextmanager
def _opened(repo: Path, cache: Path | None, config: Path | None, no_renames: bool) -> Iterator["Project"]:
    from belated.git.project import open_project

    with open_project(repo, cache, config, not no_renames, _progress) as project:
        tell(*project.notes)
        yield project


def _progress(description: str, total: int) -> AbstractContextManager[Callable[[int], object]]:
    return progress_bar(description, total) if total > 200 else nullcontext(lambda done: None)
