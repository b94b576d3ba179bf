"""How often alarms are raised on real streams: untouched, and with each kind of break.

Each stream is fed to a monitor in nights of 400 rows, and each event in the night that passes its date. The streams
are those of DATA/late and, where there are any, DATA/streams.
"""

import json
from collections import Counter, defaultdict
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import arguments, commit_streams, report

import belated
from belated.data.column_alarms import column_alarms
from belated.data.features import FeatureSpec
from belated.live.alarms import Evidence
from belated.stream import commit_guru

NIGHT = 400
# Breaks begin at these shares of each stream.
ONSETS = (0.3, 0.5, 0.7)
FACTORS = (0.01, 10, 100, 1_000)
MOST_NIGHTS = 60


class Stream(NamedTuple):
    name: str
    X: pd.DataFrame
    time: np.ndarray
    event_time: np.ndarray
    wait: str
    model: belated.Hindsight


def streams(data, most_rows):
    for name, facts in json.loads((data / "late/sets.json").read_text()).items():
        table = pd.read_csv(data / f"late/{name}.csv.gz", low_memory=False, nrows=most_rows)
        time, event_time = (in_seconds(table[column]) for column in ("time", "event_time"))
        model = belated.Hindsight(horizon=facts["horizon"])
        yield Stream(name, table.iloc[:, 3:], time, event_time, facts["wait"], model)
    for name, stream in commit_streams(data).items():
        history = stream.history
        model, features = commit_guru.prepare(belated.Hindsight(), history.features)
        X = pd.DataFrame(features.values, columns=features.spec.names)
        yield Stream(name, X, history.time, history.event_time, "15d", model)


def in_seconds(dates):
    return (pd.to_datetime(dates) - pd.Timestamp(0)).dt.total_seconds().to_numpy()


def feed(monitor, stream, start):
    """One night's items, and the events that have come since the night before."""
    rows = np.arange(start, start + NIGHT)
    event_time = stream.event_time[: rows[-1] + 1]
    is_new = (event_time > monitor.clock) | (np.arange(len(event_time)) >= start)
    told = np.flatnonzero(is_new & (event_time <= stream.time[rows[-1]]))
    monitor.observe_many(rows, stream.X.iloc[rows], stream.time[rows], events=(told, event_time[told]))


def nights_until(kinds, monitor, stream, start, most=1):
    """How many nights of a broken stream it takes a copy of the monitor to raise one of these kinds; or None."""
    monitor = deepcopy(monitor)
    starts = range(start, len(stream.time) - NIGHT + 1, NIGHT)[:most]
    for count, first in enumerate(starts, 1):
        feed(monitor, stream, first)
        if any(alarm.kind in kinds for alarm in monitor.alarms()):
            return count
    return None


def broken_columns(monitor):
    """Each break of each column that varies in the night just fed, and whether it raised an alarm.

    A column's alarms depend on its own values alone, so the monitor's copy of them is broken, and not the feed.
    """
    windows = Evidence.of(monitor._guarded.run, NIGHT, monitor._question(), None).windows.columns()
    for place, (name, is_text) in enumerate(zip(*windows.spec, strict=True)):
        earlier, night = np.split(windows.values[:, :, place].ravel(), [-NIGHT])
        present = night[~np.isnan(night)]
        if len(set(present)) < 2:
            continue
        breaks = {"all missing": night * np.nan, "stuck at its first value": np.full(NIGHT, present[0])}
        if is_text:
            breaks["categories renamed"] = night + 0.5
        else:
            breaks |= {f"times {factor:g}": night * factor for factor in FACTORS}
        for label, values in breaks.items():
            values = np.r_[earlier, values].reshape(-1, windows.size, 1)
            yield label, bool(column_alarms(windows._replace(spec=FeatureSpec((name,), (is_text,)), values=values)))


def broken_nights(monitor, stream, start):
    """Each break of the next night as a whole, and whether it raised its alarm."""
    for factor in (5, 10):
        time = stream.time.copy()
        time[start:] = time[start - 1] + (time[start:] - time[start - 1]) / factor
        yield f"{factor} times the volume", nights_until({"volume"}, monitor, stream._replace(time=time), start)
    # Copies of the riskiest twentieth of the last five nights' items take the night's place.
    recent = monitor.items()["score"][-5 * NIGHT :]
    riskiest = start - len(recent) + np.argsort(recent)[-len(recent) // 20 :]
    risky = stream._replace(X=stream.X.iloc[np.r_[:start, np.resize(riskiest, NIGHT)]])
    yield "only risky items", nights_until({"flag_rate"}, monitor, risky, start)


def slow_breaks(monitor, stream, start):
    """Each break that the delays hide for a while: the nights it took, and the fewest that the delays allow."""
    clock = stream.time[start - 1]
    ends = stream.time[start + NIGHT - 1 :: NIGHT]

    is_withheld = stream.event_time > clock
    silent = stream._replace(event_time=np.where(is_withheld, np.nan, stream.event_time))
    withheld = np.sort(stream.event_time[is_withheld])
    # The delays allow an alarm once 20 events have been withheld, or a night's items have ended their horizon.
    allowed = np.searchsorted(ends, withheld[19]) + 1 if len(withheld) >= 20 else np.inf
    if allowed <= min(len(ends), MOST_NIGHTS // 2):
        yield "events stop", nights_until({"events_stopped"}, monitor, silent, start, MOST_NIGHTS), allowed

    order = np.r_[:start, start + np.random.default_rng(0).permutation(len(stream.time) - start)]
    shuffled = stream._replace(event_time=stream.time + (stream.event_time - stream.time)[order])
    allowed = np.searchsorted(ends, ends[0] + monitor.horizon) + 1
    if allowed <= min(len(ends), MOST_NIGHTS // 2):
        kinds = {"decay", "behind_baseline"}
        yield "outcomes shuffled", nights_until(kinds, monitor, shuffled, start, MOST_NIGHTS), allowed


def measure(stream, caught, lags, budget):
    """The kinds of alarm of each untouched night. What the breaks raised is added to `caught` and `lags`."""
    model = stream.model.with_terms(stream.model.terms._replace(budget=budget or None))
    text = [name for name in stream.X if not pd.api.types.is_numeric_dtype(stream.X[name])]
    monitor = belated.Monitor(model, stream.wait, text=text)
    starts = range(0, len(stream.time) - NIGHT + 1, NIGHT)
    onsets = {starts[max(int(share * len(starts)), 2)] for share in ONSETS}
    nights = []
    for start in starts:
        if start in onsets:
            for label, count in broken_nights(monitor, stream, start):
                caught[label].append(count is not None)
            for label, count, allowed in slow_breaks(monitor, stream, start):
                lags[label].append(np.inf if count is None else count - allowed)
        feed(monitor, stream, start)
        nights.append({alarm.kind for alarm in monitor.alarms()})
        if start in onsets:
            for label, is_caught in broken_columns(monitor):
                caught[label].append(is_caught)
    return nights


def main():
    options = arguments(__doc__, rows=60_000, budget=0.0)
    caught = defaultdict(list)
    lags = defaultdict(list)
    nights = {each.name: measure(each, caught, lags, options.budget) for each in streams(options.data, options.rows)}
    nights["all"] = [night for each in nights.values() for night in each]
    rows = []
    for name, each in nights.items():
        n_alarmed = sum(map(bool, each))
        kinds = Counter(kind for night in each for kind in night)
        listed = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
        rows.append([name, len(each), n_alarmed, f"{n_alarmed / len(each):.1%}", listed])
    report(["untouched", "nights", "with an alarm", "share", "kinds"], rows)
    report(
        ["break", "trials", "raised in its first night"],
        [[label, len(each), f"{np.mean(each):.1%}"] for label, each in caught.items()],
    )
    report(
        ["break", "trials", "raised by the night that the delays allow", "within 3 more", f"in {MOST_NIGHTS} nights"],
        [
            [label, len(each), *(f"{np.mean(np.array(each) <= lag):.0%}" for lag in (0, 3, MOST_NIGHTS))]
            for label, each in lags.items()
        ],
    )


if __name__ == "__main__":
    main()
