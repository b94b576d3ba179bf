"""A forecast for programs."""

from typing import Any

from belated.data.durations import describe_time
from belated.evaluation.forecasting import wording
from belated.evaluation.forecasting.comparison import Comparison
from belated.evaluation.forecasting.forecast import Forecast
from belated.evaluation.forecasting.outlooks import Money, Outlook


def as_document(forecast: Forecast) -> dict[str, Any]:
    """Dates are text in UTC, durations are seconds, and what could not be assessed is None."""
    comparison = forecast.comparison or Comparison(None, None, False)
    past = [
        each._asdict() | {"date": describe_time(each.date), "until": describe_time(each.until)}
        for each in forecast.past
    ]
    return {
        "as_of": describe_time(forecast.as_of),
        "horizon": forecast.horizon,
        "within": forecast.within,
        "period": forecast.period,
        "verdicts": wording.verdicts(forecast),
        "notes": wording.notes(forecast),
        "total": _figures(forecast.total),
        "cohorts": [{"cohort": each.label, **_figures(each)} for each in forecast.cohorts],
        "segments": [{"segment": each.label, **_figures(each)} for each in forecast.segments],
        "life_table": forecast.life_table,
        "backtest": {**comparison._asdict(), "dates": past},
        "weights": forecast.weights,
        "timing_feature": forecast.timing_feature,
    }


def _figures(outlook: Outlook) -> dict[str, Any]:
    figures = {"items": outlook.items, **_sums(outlook)}
    if outlook.amount:
        figures["amount"] = _sums(outlook.amount)
    if outlook.kinds:
        figures["kinds"] = outlook.kinds
    return figures


def _sums(sums: Outlook | Money) -> dict[str, Any]:
    interval = None if sums.interval is None else list(sums.interval)
    return {"open": sums.open, "seen": sums.seen, "to_come": sums.to_come, "interval": interval}
