"""A paper's experiments, from its data to its results and report."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from belated.data.problems import counted
from belated.experiments import sources
from belated.experiments.grid import Cell, Runner
from belated.experiments.parcels import Parcel
from belated.experiments.standings import Report
from belated.io.output import save_csv
from belated.learners.foreign.recipes import Recipe
from belated.report.terminal import Progress, tell


class Reproduction(NamedTuple):
    """What `reproduce` found, and the names of the data sets that it lacked."""

    report: Report
    missing: list[str]


def reproduce(
    paper: str,
    out: Path,
    data: Path | None,
    seeds: int | None,
    runner: Runner,
    working: Progress,
    added: Sequence[Recipe] = (),
) -> Reproduction:
    """Run a paper's protocol, and write results.csv and report.html.

    Args:
        paper: "odasc" or "iml".
        out: The folder to write in.
        data: The folder of the data sets. With None, they are downloaded.
        seeds: How many; by default, as many as in the paper.
        runner: Where the cells run.
        working: Makes a progress bar, given a description and a total.
        added: The user's own methods, from `Recipe.load`.
    """
    # Only the one that is used is imported, since each brings its own libraries.
    protocol = import_module(f"belated.experiments.{paper}")
    layout = import_module(f"belated.experiments.{paper}_page")
    seeds = seeds or protocol.SEEDS

    # A mistake in a user's method is told before any download or long run.
    method_notes = [note for recipe in added for note in (_grid_note(recipe), *protocol.check_added(recipe))]
    parcels = [Parcel.of(recipe) for recipe in added]
    for parcel in parcels:
        runner.check_workers(parcel.check)

    paths, missing = sources.locate(protocol.FILES, data, tell)
    gaps = [f"Missing, and so left out of every mean: {', '.join(missing)}."] if missing else []
    tell(*gaps, *method_notes)
    notes = [f"{len(paths)} data sets, {seeds} seeds.", *gaps, *method_notes]
    out.mkdir(parents=True, exist_ok=True)

    datasets = {name: protocol.read(path) for name, path in paths.items()}
    # The user's cells go first, so that one that fails does so early.
    cells: list[Cell] = [*protocol.added_cells(datasets, parcels, seeds), *protocol.cells(datasets, seeds)]
    with working("Running", len(cells)) as advance:
        results = runner.run(cells, advance)

    names = [recipe.name for recipe in added]
    rows = [row for result in results for row in result["rows"]]
    rows.sort(key=lambda row: row["method"] in names)  # the paper's methods first
    save_csv(out / "results.csv", _as_columns(rows))
    report = layout.report(datasets, results, names, notes)
    report.page.save(out / "report.html")
    return Reproduction(report, missing)


def _grid_note(recipe: Recipe) -> str:
    if not recipe.has_grid:
        return f"{recipe.name} has no grid, so it runs with its own settings."
    return f"{recipe.name} has a grid of {counted(len(recipe.grid()), 'setting')}."


def _as_columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """A row has None in the columns that only other methods have."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
