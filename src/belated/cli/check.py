"""`belated check`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import progress_bar, show, show_json

if TYPE_CHECKING:
    from belated.data.options import Options
    from belated.evaluation.study import Asked
    from belated.report.reading import Checked
    from belated.tabular.files import Labelling


@click.command()
@click.argument("path", metavar="FILE", type=shared.PARTS)
@click.option("--target", metavar="COL", help="Read it as a table, with this column to predict; or first, or last.")
@reading.class_options
@shared.wait_option
@shared.horizon_option
@shared.json_option
@reading.ending_options
@reading.stream_options
def check(
    path: Path,
    target: str | None,
    positive: tuple[str, ...],
    negative: tuple[str, ...],
    weight: str | None,
    group: str | None,
    wait: str | None,
    horizon: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Show how a stream or a table is read, and all that is wrong with it.

    It takes the options that the other commands would, and exits 2 if they would refuse the file.
    """
    from belated.evaluation.study import Asked
    from belated.io.rejects import save_rejects
    from belated.report import reading as report
    from belated.tabular.files import Labelling

    options, rejects = reading.take_options(given)
    shared.check_outputs([rejects], [path])
    if target:
        checked = _check_table(path, Labelling(target, positive, negative, weight, group), options)
    else:
        checked = _check_stream(path, replace(options, positive=positive), Asked(wait, horizon))
    if rejects:
        save_rejects(rejects, {str(path): checked.reader})
    if as_json:
        show_json(report.as_document(checked))
    else:
        show(*report.as_lines(checked))
    if checked.reader.refusals():
        raise SystemExit(2)


def _check_table(path: Path, labelling: Labelling, options: Options) -> Checked:
    from belated.evaluation.tables.study import study_labelled
    from belated.io.folders import has_parts
    from belated.report.reading import Checked

    if has_parts(path):
        raise InputError("Only a stream may come in parts. Give one file, or leave out --target.")
    reader, labelled = study_labelled(path, labelling, options)
    return Checked(reader, labelled.schema, labelled.features, is_positive=labelled.is_positive)


def _check_stream(path: Path, options: Options, asked: Asked) -> Checked:
    """A file that neither has a time nor is said to have one is shown as columns alone."""
    from belated.data.columns import name_features, read_features
    from belated.data.reader import Reader
    from belated.data.schema import Schema
    from belated.evaluation.study import study_table
    from belated.io.sources import require_rows
    from belated.report.reading import Checked
    from belated.stream import commit_guru
    from belated.stream.files import open_stream

    table = open_stream(path, options, Schema(), progress_bar)
    names_events = bool(options.event_time or options.label or options.preset)
    if not (options.time or names_events or table.find("time", "event_time", *commit_guru.COLUMNS["label"])):
        require_rows(table)
        reader = Reader(table, options, Schema())
        return Checked(reader, *read_features(reader, name_features(reader, Schema())))
    needs_events = names_events or not table.find("time", options.time or "")
    study = study_table(table, options, asked, needs_events=needs_events)
    scan = study.scan
    if study.durations.reason:
        scan.reader.notes.append(study.durations.reason)
    if not (scan.others or scan.columns.keys() & {"event_time", "delay"}) and not scan.reader.problems:
        scan.reader.notes.append("It has no event_time, which update can do without. For evaluate, give --event-time.")
    history = scan.sound_history()
    schema = (
        scan.schema.with_features(Schema.of_spec(history.features.spec).features) if options.preset else scan.schema
    )
    return Checked(scan.reader, schema, history.features, history)
