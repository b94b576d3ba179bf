"""A forecast as tables of text."""

from collections.abc import Sequence

from belated.data.durations import DAY, describe_time
from belated.evaluation.forecasting import wording
from belated.evaluation.forecasting.forecast import Forecast
from belated.evaluation.forecasting.intervals import LEVEL
from belated.evaluation.forecasting.outlooks import Money, Outlook
from belated.evaluation.forecasting.wording import show_interval, show_number
from belated.report.terminal import table

_INTERVAL = f"{LEVEL:.0%} interval"
# Beside a past forecast that looked so far ahead, a time of day says nothing.
_LEAST_SHOWN_IN_DAYS = 7 * DAY
# With few open cohorts, the latest so many are listed all the same.
_LEAST_LISTED = 6


def as_lines(forecast: Forecast, notes: Sequence[str] = ()) -> list[str]:
    """The verdicts, the tables, and what tempers them."""
    lines = wording.verdicts(forecast)
    for rows in tables(forecast).values():
        lines += ["", *table(rows[0], rows[1:])]
    footnotes = [*wording.notes(forecast), *notes]
    return [*lines, "", *footnotes] if footnotes else lines


def tables(forecast: Forecast) -> dict[str, list[list[str]]]:
    """A forecast's tables by their titles, each with its header first."""
    heading = "week from" if forecast.period == "week" else forecast.period
    groups = {"By cohort": (heading, [*_listed_cohorts(forecast.cohorts), forecast.total])}
    if forecast.by is not None:
        groups["By segment"] = (forecast.by, forecast.segments)
    made = {}
    for title, (heading, outlooks) in groups.items():
        kinds = list(forecast.total.kinds)
        header = [
            heading,
            "items",
            "open",
            "events seen",
            "to come",
            _INTERVAL,
            *(f"to come: {each}" for each in kinds),
        ]
        made[title] = [header, *(_count_row(each, kinds) for each in outlooks)]
        if forecast.total.amount:
            header = [heading, "money open", "money seen", "money to come", _INTERVAL]
            made[f"{title}, in money"] = [
                header,
                *(_money_row(each.label, each.amount) for each in outlooks if each.amount),
            ]
    return made


def past_rows(forecast: Forecast) -> list[list[str]]:
    """A header, and a row for each past forecast beside what came."""
    spans_days = all(each.until - each.date >= _LEAST_SHOWN_IN_DAYS for each in forecast.past)

    def shown(time: float) -> str:
        return describe_time(time - time % DAY if spans_days else time)

    rows = [
        [
            shown(each.date),
            shown(each.until) + ("" if each.is_complete else " (in part)"),
            *map(show_number, (each.forecast, each.life_table, each.actual)),
        ]
        for each in forecast.past
    ]
    return [["made at", "checked up to", "forecast", "life table", "came"], *rows]


def _listed_cohorts(cohorts: list[Outlook]) -> list[Outlook]:
    """The early ones, with nothing open, make one row."""
    first_open = next((place for place, each in enumerate(cohorts) if each.open), len(cohorts))
    n_early = min(first_open, len(cohorts) - _LEAST_LISTED)
    if n_early < 2:
        return cohorts
    early = cohorts[:n_early]
    money = early[0].amount and early[0].amount._replace(seen=sum(each.amount.seen for each in early if each.amount))
    merged = early[0]._replace(
        label="earlier",
        items=sum(each.items for each in early),
        seen=sum(each.seen for each in early),
        amount=money,
    )
    return [merged, *cohorts[n_early:]]


def _count_row(outlook: Outlook, kinds: list[str]) -> list[str]:
    figures = map(show_number, (outlook.items, outlook.open, outlook.seen, outlook.to_come))
    interval = show_interval(outlook.interval) if outlook.open else ""
    return [outlook.label, *figures, interval, *(show_number(outlook.kinds[kind]) for kind in kinds)]


def _money_row(label: str, money: Money) -> list[str]:
    figures = map(show_number, (money.open, money.seen, money.to_come))
    return [label, *figures, show_interval(money.interval) if money.open else ""]
