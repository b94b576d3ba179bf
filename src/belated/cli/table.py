"""`belated table`: classifiers for small imbalanced tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import show, show_csv, show_json, tell

if TYPE_CHECKING:
    from belated.tabular.files import LabelledTable

MODELS = {"ensemble": "IMLEnsemble", "iml": "IMLClassifier", "nsglp": "NSGLP", "cddl": "CDDL"}
_MODEL_NAME = click.Choice(list(MODELS), case_sensitive=False)
_training_options = shared.bundle(
    click.argument("path", metavar="FILE", type=shared.INPUT),
    click.option("--target", metavar="COL", required=True, help="The column to predict, or first, or last."),
    reading.class_options,
    reading.feature_options,
    shared.cost_options,
    shared.settings_option,
    shared.seed_option,
    shared.json_option,
)


@click.group()
def table() -> None:
    """Classify a table that has few positives."""


@table.command()
@_training_options
@click.option("--model", "names", type=_MODEL_NAME, multiple=True, default=["ensemble"], help="May be repeated.")
@click.option("--folds", type=click.IntRange(2, 100), default=5, help="Fewer are used if a class is too small.")
@click.option("--repeats", type=click.IntRange(1, 1_000), default=4)
@shared.report_option
def cv(
    names: tuple[str, ...], folds: int, repeats: int, report: Path | None, seed: int, as_json: bool, **options: Any
) -> None:
    """Cross-validate, beside kNN and weighted logistic regression."""
    from belated.report import tables
    from belated.tabular.crossval import cross_validate

    shared.check_outputs([report, options["rejects"]], [options["path"]])
    estimators, data = _prepare(names, seed, **options)
    with shared.working("Fitting", folds * repeats) as advance:
        result = cross_validate(data, estimators, folds, repeats, seed, advance)
    if report:
        from belated.report.table_page import table_page

        table_page(result, data.is_positive, options["path"].name).save(report)
    if as_json:
        show_json(tables.as_document(result))
    else:
        show(*tables.as_lines(result))


@table.command()
@_training_options
@click.option("--model", "name", type=_MODEL_NAME, default="ensemble")
@click.option("--out", type=shared.OUTPUT, metavar="MODEL", required=True, help="Where to save the model.")
def fit(name: str, out: Path, seed: int, as_json: bool, **options: Any) -> None:
    """Fit a model on all the rows, and save it."""
    from belated.tabular.model import TableModel

    shared.check_outputs([out, options["rejects"]], [options["path"]])
    estimators, data = _prepare((name,), seed, **options)
    with shared.working("Fitting"):
        model = TableModel.fit(estimators[name], data.schema, data.features, data.is_positive, data.weights)
    model.save(out, data.rows)
    rows, positives = len(data.rows), int(data.is_positive.sum())
    if as_json:
        show_json({"model": name, "rows": rows, "positives": positives, "threshold": model.threshold})
    else:
        show(f"Saved {out}: {name} on {rows:,} rows, {positives:,} positive. It flags above {model.threshold:.3f}.")


@table.command()
@click.argument("model_path", metavar="MODEL", type=shared.INPUT)
@click.argument("path", metavar="FILE", type=shared.INPUT)
@click.option("--explain", is_flag=True, help="Add the nearest positive and negative rows of the training file.")
@shared.predictions_option
@reading.id_option
@reading.spelling_options
@shared.json_option
def predict(model_path: Path, path: Path, explain: bool, predictions: Path | None, as_json: bool, **given: Any) -> None:
    """Score each row with a saved model."""
    from belated.io.output import as_records, save_csv
    from belated.tabular.files import read_unlabelled
    from belated.tabular.model import TableModel

    options, rejects = reading.take_options(given)
    shared.check_outputs([predictions, rejects], [path, model_path])
    with shared.working("Scoring"):
        model = TableModel.load(model_path)
        reader, data = read_unlabelled(path, model.schema, options)
        reading.account_for({str(path): reader}, rejects)
        reading.require_sound_rows(len(data.rows))
        score = model.score(data.features)
        columns: dict[str, Any] = {"row": data.rows, "score": score, "flag": score > model.threshold}
        columns |= {} if data.ids is None else {"id": data.ids}
        columns |= model.nearest_rows(data.features) if explain else {}
    if predictions:
        save_csv(predictions, columns)
    if as_json:
        show_json({"threshold": model.threshold, "rows": as_records(columns)})
    elif not predictions:
        show_csv(columns)


def _prepare(
    names: tuple[str, ...],
    seed: int,
    settings: tuple[str, ...],
    miss_cost: float | None,
    false_alarm_cost: float | None,
    path: Path,
    **given: Any,
) -> tuple[dict[str, Any], LabelledTable]:
    """The estimators by name, and the table to fit them on."""
    from belated.report.reading import schema_lines, table_line
    from belated.tabular.files import Labelling, open_labelled, scan_labelled

    options, rejects = reading.take_options(given)
    labelling = Labelling(**given, positive=options.positive)
    if (miss_cost or false_alarm_cost or labelling.weight) and set(names) != {"ensemble"}:
        raise InputError("Only the ensemble takes costs and row weights. Leave them out, or use --model ensemble.")
    costs = {"miss_cost": miss_cost, "false_alarm_cost": false_alarm_cost}
    estimators = shared.configure({name: MODELS[name] for name in names}, settings, random_state=seed, **costs)
    reader, data = scan_labelled(open_labelled(path, labelling, options), labelling, options)
    reader.finish()
    tell(table_line(data.is_positive), *schema_lines(data.schema))
    reading.account_for({str(path): reader}, rejects)
    reading.require_sound_rows(len(data.rows))
    return estimators, data
