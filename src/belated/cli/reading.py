"""The options that say how to read a file, and what every command does once it has read one."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli.shared import OUTPUT, PARTS, Decorator, bundle, columns_option
from belated.errors import InputError
from belated.report.terminal import progress_bar, tell

if TYPE_CHECKING:
    from belated.data.options import Options
    from belated.data.reader import Reader
    from belated.evaluation.extras import Wishes
    from belated.evaluation.study import Asked, Study
    from belated.stream.reading import Scan, Stream


def _choice(*choices: str) -> click.Choice:
    return click.Choice(choices, case_sensitive=False)


spelling_options = bundle(
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help='One more spelling of a gap, or of "no event"; COL=VALUE for one column. May be repeated.',
    ),
    click.option(
        "--decimal", type=_choice("point", "comma"), help="The decimal mark, where the numbers leave it open."
    ),
    click.option("--date-order", type=_choice("dmy", "mdy", "ymd"), help="The order, where the dates leave it open."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or the file in a zip."),
    click.option("--header/--no-header", default=None, help="Whether the table's first row holds its names."),
    click.option("--rejects", type=OUTPUT, metavar="OUT.csv", help="Set bad rows aside in this file, and go on."),
)
id_option = click.option("--id", metavar="COL", help="The rows' ids, which are no feature.  [default: id]")
feature_options = bundle(
    id_option,
    columns_option("--ignore", "Leave this column out."),
    columns_option("--text", "Read this column as categories, although it holds numbers."),
    spelling_options,
)
stream_options = bundle(
    click.option("--preset", type=click.Choice(["commit-guru"]), help="Read a known layout as it is."),
    click.option("--time", metavar="COL", help="When each item arrived.  [default: time]"),
    click.option("--event-time", metavar="COL", help="When its event came, if it did.  [default: event_time]"),
    click.option("--label", metavar="COL", help="Whether it had an event; a row labelled 0 has none."),
    click.option("--delay", metavar="COL", help="The days to its event; with --label, in place of --event-time."),
    click.option(
        "--time-unit", type=_choice("s", "ms", "us", "ns", "days"), help="The unit of times that are numbers."
    ),
    click.option("--time-origin", metavar="DATE", help="What such times count from.  [default: 1970-01-01]"),
    columns_option("--keep", "Trust this column, although it gives the label away or has a stray time."),
    feature_options,
)


def _kinds_option(name: str, help: str) -> Decorator:
    return click.option(name, metavar="KIND", multiple=True, help=f"{help} May be repeated.")


ending_options = bundle(
    click.option("--events", type=PARTS, metavar="FILE", help="Outcomes, with the columns id and event_time."),
    click.option("--retract", type=PARTS, metavar="FILE", help="The ids whose event is taken back, with any time."),
    click.option("--outcome", metavar="COL", help="How each item ended at its event time.  [default: outcome]"),
    _kinds_option("--open", 'An outcome that means "not yet".'),
    _kinds_option("--closed", "An outcome that ends an item without an event; in a history, any other does too."),
)
outcome_options = bundle(ending_options, _kinds_option("--positive", "An outcome that is an event."))
class_options = bundle(
    click.option("--positive", metavar="VALUE", multiple=True, help="A positive class.  [default: the rarer of two]"),
    click.option("--negative", metavar="VALUE", multiple=True, help="A negative class; every other is positive."),
    click.option("--weight", metavar="COL", help="How many rows each row stands for."),
    click.option("--group", metavar="COL", help="Rows with one value here belong together. It is no feature."),
)


def take_options(given: dict[str, Any]) -> tuple[Options, Path | None]:
    """Take the reading options out of a command's. Gives them, and the file for rejected rows."""
    from belated.data.options import Options

    rejects = given.pop("rejects")
    chosen = {field.name: given.pop(field.name) for field in fields(Options) if field.name in given}
    return Options(**chosen, sets_aside=rejects is not None), rejects


def account_for(readers: Mapping[str, Reader], rejects: Path | None) -> None:
    """Tell the user what the readers noted, and write the rows that they set aside."""
    from belated.data.wording import counted
    from belated.io.rejects import save_rejects

    for reader in readers.values():
        tell(*reader.notes)
    if rejects:
        count = save_rejects(rejects, readers)
        tell(f"Set aside {counted(count, 'row')} in {rejects}.")
        tell(*(f"  {problem.fault}" for reader in readers.values() for problem in reader.problems))


def study_file(path: Path, options: Options, rejects: Path | None, asked: Asked, wishes: Wishes) -> Study:
    """Read a whole history for a command, and say what was made of it."""
    from belated.data.schema import Schema
    from belated.evaluation.study import study_table
    from belated.stream.files import open_stream

    study = study_table(open_stream(path, options, Schema(), progress_bar), options, asked, wishes)
    stream = study.scan.finish()
    tell_of_stream(study.scan, stream, is_first=True)
    account_for({str(path): study.scan.reader, **study.scan.others}, rejects)
    require_sound_rows(len(stream.rows))
    return study


def tell_of_stream(scan: Scan, stream: Stream, is_first: bool) -> None:
    from belated.report.reading import schema_lines, stream_line

    tell(stream_line(stream.history), *(schema_lines(scan.schema) if is_first else []))


def require_sound_rows(count: int) -> None:
    if count == 0:
        raise InputError("Every row was set aside. Run belated check on the file, and correct what it lists.")
