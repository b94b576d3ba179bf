"""A forecast in plain words."""

from belated.data.durations import describe_duration, describe_time
from belated.data.wording import counted
from belated.evaluation.forecasting.forecast import LEAST_TRIALS, Forecast
from belated.evaluation.forecasting.intervals import LEVEL

# Below this, a figure is shown with a decimal.
_SMALL = 10


def show_number(value: float | None) -> str:
    """A figure as text, with no more digits than a forecast can bear.

    >>> show_number(1234.5), show_number(2.34), show_number(3), show_number(None)
    ('1,234', '2.3', '3', 'n/a')
    """
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if value >= _SMALL else f"{value:.1f}".removesuffix(".0")


def show_interval(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else " to ".join(map(show_number, interval))


def verdicts(forecast: Forecast) -> list[str]:
    """What is to come, and how far such forecasts have been off."""
    total = forecast.total
    date = describe_time(forecast.as_of)
    horizon = describe_duration(forecast.horizon)
    if total.open == 0:
        return [f"As of {date}, no item is open: all have ended, or passed the horizon of {horizon}."]
    if total.to_come is None:
        return [
            f"As of {date}, no event has come within the horizon of {horizon}, so there is nothing to forecast from."
        ]
    when = f"within their horizon of {horizon}"
    if forecast.within is not None and forecast.within < forecast.horizon:
        when = f"in the next {describe_duration(forecast.within)}, {when}"
    sentences = [
        f"As of {date}, expect {_estimate(total.to_come, total.interval, ' more events')} "
        f"among {counted(total.open, 'open item')}, {when}."
    ]
    if money := total.amount:
        sentences.append(
            f"In money, expect {_estimate(money.to_come, money.interval)} of the {show_number(money.open)} at stake."
        )
    return [*sentences, _track_record(forecast)]


def notes(forecast: Forecast) -> list[str]:
    """What should temper the verdicts."""
    if forecast.total.open == 0 or forecast.total.to_come is None:
        return []
    sentences = []
    if forecast.oldest_age < forecast.horizon:
        sentences.append(
            f"No item is older than {describe_duration(forecast.oldest_age, 3)}, so events that take longer cannot be "
            "foreseen, and the forecast may be far too low."
        )
    if forecast.within is not None and forecast.within > forecast.horizon:
        sentences.append("Events past an item's horizon are not counted. To look further ahead, give a longer horizon.")
    sentences.append(f"A plain life table expects {show_number(forecast.life_table)}.")
    if forecast.comparison and (young := sum(not each.is_complete for each in forecast.past)):
        sentences.append(f"Of the past forecasts, {young} can be checked only in part so far.")
    if forecast.timing_feature is not None:
        sentences.append(
            f"How soon an item ends depends on {forecast.timing_feature!r}, which the forecast allows for."
        )
    return sentences


def _estimate(value: float | None, interval: tuple[float, float] | None, noun: str = "") -> str:
    bounds = f" ({LEVEL:.0%} interval: {show_interval(interval)})" if interval else ""
    return f"{show_number(value)}{noun}{bounds}"


def _track_record(forecast: Forecast) -> str:
    if forecast.comparison is None:
        cause = "no item has been followed for as long as the forecast looks ahead"
        if len(forecast.past) < LEAST_TRIALS:
            cause = f"it allows {counted(len(forecast.past), 'past forecast')}, of the {LEAST_TRIALS} that are needed"
        return f"There is no interval, as the history is too short or has too few events to backtest: {cause}."
    error, plain_error, is_clear = forecast.comparison
    dates = f"At {len(forecast.past)} past dates"
    if error is None or plain_error is None:
        return f"{dates}, no open item went on to have an event, so the forecasts' error cannot be given as a share."
    judgement = "Chance could explain the difference."
    if is_clear:
        judgement = f"The {'forecast' if error < plain_error else 'life table'} did better, by more than chance."
    return f"{dates}, this forecast was off by {error:.0%}, and a plain life table by {plain_error:.0%}. {judgement}"
