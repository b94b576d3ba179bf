"""What an update did to a live run."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from belated.data.durations import describe_time
from belated.data.wording import counted

if TYPE_CHECKING:
    from belated.live.alarms import Alarm

_IRREGULARITIES = {
    "repeated_items": "Items seen before, which keep their first scores",
    "repeated_events": "Events known before",
    "overruled_outcomes": "Outcomes of items that had already ended in another way, not taken",
    "retractions": "Events taken back",
    "unmatched_retractions": "Retractions that found no event",
    "old_items": "Items older than the clock, scored as of the clock",
    "late_events": "Events that the clock had passed, learnt with the next item",
    "early_events": "Events for ids not yet seen, kept for them",
    "backdated_events": "Kept events dated before their item, moved up to its time",
    "expired_events": "Events that expired, their items forgotten or never seen",
}


def irregularities(changes: Mapping[str, int]) -> list[str]:
    """A sentence for each irregularity of the feed whose count is above 0."""
    return [f"{text}: {changes[name]:,}." for name, text in _IRREGULARITIES.items() if changes[name] > 0]


def stray_lines(strays: Mapping[str, float]) -> list[str]:
    return [
        f"Set aside the item {id!r}, dated {describe_time(time)}: the items after it returned to the old time."
        for id, time in strays.items()
    ]


def alarm_lines(alarms: Iterable[Alarm]) -> list[str]:
    return [f"Alarm: {alarm.message}" for alarm in alarms]


def standing(changes: Mapping[str, int], counts: Mapping[str, int]) -> str:
    """How many items an update brought, and where all the items stand after it."""
    new = changes["items"] + changes["stray_items"]
    return f"{new:,} new items. {whereabouts(counts)}"


def whereabouts(counts: Mapping[str, int]) -> str:
    """Where all the items stand, as a sentence."""

    def are(status: str) -> str:
        return counted(counts[status], "is", "are")

    clauses = [
        f"Of {counts['items']:,} in all, {are('waiting')} waiting, "
        f"{are('presumed')} presumed negative and {counts['confirmed']:,} had an event"
    ]
    clauses += [f"{are(status)} {status}" for status in ("closed", "forgotten") if counts[status]]
    return "; ".join(clauses) + "."
