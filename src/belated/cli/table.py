"""`belated table`: classifiers for imbalanced tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import belated
from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import show, show_csv, show_json, tell

if TYPE_CHECKING:
    from belated.tabular.files import LabelledTable

MODELS = {"ensemble": "IMLEnsemble", "iml": "IMLClassifier", "nsglp": "NSGLP", "cddl": "CDDL"}
_MODEL_NAME = click.Choice(list(MODELS), case_sensitive=False)
_GOAL_OPTIONS = ("miss_cost", "false_alarm_cost", "recall", "precision", "budget")
_training_options = shared.bundle(
    click.argument("path", metavar="FILE", type=shared.INPUT),
    click.option("--target", metavar="COL", required=True, help="The column to predict, or first, or last."),
    reading.class_options,
    click.option("--time", metavar="COL", help="When each row came. It is no feature, and cv tests on later rows."),
    shared.columns_option("--keep", "Trust this column, although it gives the label away or counts the rows."),
    reading.feature_options,
    shared.share_option("--recall", "Flag at least this share of the positives, such as 80%."),
    shared.share_option("--precision", "Flag so that at least this share of the flags is right."),
    shared.share_option("--budget", "Flag at most this share of the rows."),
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
@click.option(
    "--model",
    "names",
    type=shared.NameOrReference(MODELS),
    multiple=True,
    default=["ensemble"],
    help="May be repeated.",
)
@click.option("--folds", type=click.IntRange(2, 100), default=5, help="Fewer are used if a class is too small.")
@click.option("--repeats", type=click.IntRange(1, 1_000), default=4, help="With --time there is only one.")
@click.option("--predictions", type=shared.OUTPUT, metavar="OUT.csv", help="Write each row's held-out score there.")
@shared.report_option
def cv(
    names: tuple[str, ...],
    folds: int,
    repeats: int,
    predictions: Path | None,
    report: Path | None,
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Cross-validate, beside kNN and logistic regression.

    --model MODULE:NAME imports your own scikit-learn or River classifier. Its threshold is set as the ensemble's is.
    """
    from belated.evaluation.tables.crossval import cross_validate
    from belated.evaluation.tables.hidden_groups import try_hidden_groups
    from belated.evaluation.tables.splits import make_splits
    from belated.io.output import save_csv
    from belated.report import tables

    shared.check_outputs([predictions, report, options["rejects"]], [options["path"]])
    estimators, data = _prepare(names, seed, **options)
    splits = make_splits(data, folds, repeats, seed)
    with shared.working("Fitting", len(splits)) as advance, shared.prints_to_stderr():
        result = cross_validate(data, estimators, splits, seed, with_importances=bool(report), progress=advance)
        hidden = try_hidden_groups(data, estimators, folds, seed)
    if predictions:
        save_csv(predictions, tables.held_out_columns(result))
    if report:
        from belated.report.table_page import table_page

        table_page(result, hidden, options["path"].name).save(report)
    if as_json:
        show_json(tables.as_document(result, hidden))
    else:
        show(*tables.as_lines(result, hidden))


@table.command()
@_training_options
@click.option("--model", "name", type=_MODEL_NAME, default="ensemble")
@click.option("--out", type=shared.OUTPUT, metavar="MODEL", required=True, help="Where to save the model.")
def fit(name: str, out: Path, seed: int, as_json: bool, **options: Any) -> None:
    """Fit a model on all the rows, and save it."""
    from belated.evaluation.tables.hidden_groups import likely_ids
    from belated.report.tables import flag_line
    from belated.tabular.model import TableModel
    from belated.tabular.saving import save_model

    shared.check_outputs([out, options["rejects"]], [options["path"]])
    estimators, data = _prepare((name,), seed, **options)
    for column in likely_ids(data):
        tell(
            f"{column!r} looks like an id with repeats. If new rows will come from new groups, give --group {column!r}."
        )
    with shared.working("Fitting"):
        model = TableModel.fit(estimators[name], data)
    save_model(model, out)
    rows = len(data.rows)
    positives = int(data.is_positive.sum())
    if as_json:
        show_json({"model": name, "rows": rows, "positives": positives, "threshold": model.threshold_})
    else:
        show(f"Saved {out}: {name} on {rows:,} rows, {positives:,} positive.", flag_line(model))


@table.command()
@click.argument("model_path", metavar="MODEL", type=shared.INPUT)
@click.argument("path", metavar="FILE", type=shared.INPUT)
@click.option(
    "--explain", is_flag=True, help="Add the columns that raised and lowered each score, and the nearest training rows."
)
@shared.predictions_option
@reading.id_option
@reading.spelling_options
@shared.json_option
def predict(model_path: Path, path: Path, explain: bool, predictions: Path | None, as_json: bool, **given: Any) -> None:
    """Score each row with a saved model."""
    from belated.io.output import as_records, save_csv
    from belated.report.live import alarm_lines
    from belated.report.tables import prediction_columns
    from belated.tabular.files import read_unlabelled
    from belated.tabular.saving import load_model

    options, rejects = reading.take_options(given)
    shared.check_outputs([predictions, rejects], [path, model_path])
    with shared.working("Scoring"):
        model = load_model(model_path)
        reader, data = read_unlabelled(path, model.schema, options)
        reading.account_for({str(path): reader}, rejects)
        reading.require_sound_rows(len(data.rows))
        alarms = model.alarms(data.features)
        tell(*alarm_lines(alarms))
        columns = prediction_columns(model, data, explain)
    if predictions:
        save_csv(predictions, columns)
    if as_json:
        described = [alarm._asdict() for alarm in alarms]
        show_json({"threshold": model.threshold_, "alarms": described, "rows": as_records(columns)})
    elif not predictions:
        show_csv(columns)


def _prepare(
    names: tuple[str, ...], seed: int, settings: tuple[str, ...], path: Path, **given: Any
) -> tuple[dict[str, Any], LabelledTable]:
    """The estimators by name, and the table to fit them on."""
    from belated.evaluation.tables.study import study_labelled
    from belated.report.reading import schema_lines, table_line
    from belated.tabular.files import Labelling

    goal = {name: given.pop(name) for name in _GOAL_OPTIONS}
    options, rejects = reading.take_options(given)
    if given["weight"] or any(value is not None for value in goal.values()):
        _refuse_fixed_thresholds(names)
    with shared.prints_to_stderr():
        estimators, has_goal = _make_estimators(names, dict(map(shared.parse_setting, settings)), seed, goal)
    if given["weight"]:
        _tell_of_unweighted(estimators)
    reader, data = study_labelled(path, Labelling(**given, positive=options.positive), options, has_goal)
    reader.finish()
    tell(table_line(data.is_positive), *schema_lines(data.schema))
    reading.account_for({str(path): reader}, rejects)
    reading.require_sound_rows(len(data.rows))
    return estimators, data


def _refuse_fixed_thresholds(names: tuple[str, ...]) -> None:
    if any(name != "ensemble" and not shared.is_reference(name) for name in names):
        raise InputError(
            "Only the ensemble, or a model of your own, takes costs, --recall, --precision, --budget and row weights. "
            "Leave them out, or use --model ensemble."
        )


def _make_estimators(
    names: tuple[str, ...], settings: dict[str, Any], seed: int, goal_options: dict[str, Any]
) -> tuple[dict[str, Any], bool]:
    """The estimators by name, and whether the user has stated a goal for their thresholds."""
    from belated.evaluation.tables.foreign import ForeignEstimator
    from belated.learners.foreign.tables import TableClassifier
    from belated.tabular.thresholds import Goal

    classes = {name: getattr(belated, MODELS[name]) for name in names if not shared.is_reference(name)}
    recipes = shared.load_recipes(names)
    own_settings = shared.share_out(settings, classes, recipes)
    estimators = {
        name: shared.configure(kind, own_settings[name], random_state=seed, **goal_options)
        for name, kind in classes.items()
    }
    goal = estimators["ensemble"].goal() if "ensemble" in estimators else Goal(**goal_options)
    for name, recipe in recipes.items():
        estimators[name] = ForeignEstimator(TableClassifier(recipe, seed, own_settings[name]), goal)
    return {name: estimators[name] for name in names}, goal.is_stated


def _tell_of_unweighted(estimators: dict[str, Any]) -> None:
    for name, estimator in estimators.items():
        if shared.is_reference(name) and not estimator.classifier.weight_argument:
            tell(f"{name} takes no sample_weight. The weights set its calibration and threshold, but not its fit.")
