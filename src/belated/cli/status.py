"""`belated status`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from belated.cli import shared
from belated.report.terminal import show, show_json, tell

if TYPE_CHECKING:
    from belated.live.alarms import Alarm

ALARM_EXIT_CODE = 3


@click.command()
@click.argument("state", type=shared.INPUT)
@shared.json_option
@click.option("--fail-on-alarm", is_flag=True, help="Exit with 3 if there is an alarm.")
@shared.suspects_option
def status(state: Path, as_json: bool, fail_on_alarm: bool, suspects: int) -> None:
    """Show a state's counts, recent performance and alarms.

    The alarms are about the latest 400 items. Nothing is changed.
    """
    from belated.live.monitor import Monitor
    from belated.report.status import as_lines

    with shared.working("Judging"):
        summary = Monitor.load(state).summary(suspects)
    if as_json:
        show_json(summary.as_document())
    else:
        show(*as_lines(summary))
    if fail_on_alarm and summary.alarms:
        raise SystemExit(ALARM_EXIT_CODE)


def tell_alarms(alarms: Iterable[Alarm]) -> None:
    """Print each alarm on stderr."""
    from belated.report.live import alarm_lines

    tell(*alarm_lines(alarms))
