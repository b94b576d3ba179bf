"""Alarms for a broken feed, and for a model that has stopped working. They follow from the remembered items alone."""

from belated.data.alarms import KINDS, Alarm
from belated.data.column_alarms import column_alarms
from belated.live.alarms.evidence import Evidence
from belated.live.alarms.flag_rate import flag_rate_alarms
from belated.live.alarms.performance import performance_alarms
from belated.live.alarms.silence import silence_alarms
from belated.live.alarms.volume import volume_alarms

__all__ = ["KINDS", "Alarm", "Evidence", "find_alarms"]


def find_alarms(evidence: Evidence) -> list[Alarm]:
    """Every alarm that the evidence raises: the columns' first, since a broken column may explain the others."""
    alarms = []
    if windows := evidence.windows:
        alarms += column_alarms(windows.columns())
        alarms += volume_alarms(windows)
        alarms += flag_rate_alarms(windows)
    alarms += silence_alarms(evidence.arrivals)
    alarms += performance_alarms(evidence.scored)
    return alarms
