"""A paper's experiments, from its data to its results and report."""

from pathlib import Path

from belated.experiments import sources
from belated.experiments.grid import Runner
from belated.io.output import save_csv
from belated.report.page import Page
from belated.report.terminal import Progress, tell


def reproduce(
    paper: str, out: Path, data: Path | None, seeds: int | None, runner: Runner, working: Progress
) -> tuple[Page, list[str]]:
    """Gives the report, and the data sets that were missing."""
    paths, missing = sources.locate(sources.STREAMS if paper == "odasc" else sources.TABLES, data, tell)
    seeds = seeds or (30 if paper == "odasc" else 20)
    gaps = [f"Missing, and so left out of every mean: {', '.join(missing)}."] if missing else []
    notes = [f"{len(paths)} data sets, {seeds} seeds.", *gaps]
    tell(*gaps)
    out.mkdir(parents=True, exist_ok=True)
    if paper == "odasc":
        from belated.experiments import odasc, odasc_page

        streams = {name: odasc.read(path) for name, path in paths.items()}
        cells = odasc.cells(streams, seeds)
    else:
        from belated.experiments import iml, iml_page

        cells = iml.cells({name: iml.read(path) for name, path in paths.items()}, seeds)
    with working("Running", len(cells)) as advance:
        results = runner.run(cells, advance)
    rows = [row for result in results for row in result["rows"]]
    save_csv(out / "results.csv", {name: [row[name] for row in rows] for name in rows[0]})
    page = odasc_page.odasc_page(streams, results, notes) if paper == "odasc" else iml_page.iml_page(rows, notes)
    page.save(out / "report.html")
    return page, missing
