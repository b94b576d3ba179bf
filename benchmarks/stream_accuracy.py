"""The stream models on the ODaSC paper's streams: rows 2,000 to 9,999, against the final labels."""

import numpy as np
from common import arguments, commit_streams, report

import belated
from belated.data.durations import DAY
from belated.evaluation.evaluate import judge_replays, replay_all
from belated.evaluation.judge import BASELINE
from belated.evaluation.metrics import doubt_error
from belated.evaluation.question import Question

MODELS = {"ob": belated.OB(), "oob": belated.OOB(), "odasc": belated.ODaSC(), "hindsight": belated.Hindsight()}
WAIT = 15 * DAY
QUESTION = Question(WAIT, horizon=90 * DAY, skip=2_000, as_of=1e10, is_papers=True)
CHOSEN_ON = ("brackets", "camel", "django", "jgroups", "tomcat", "wp-calypso")


def figures_of(stream):
    """By the heading of its column, each figure of one stream."""
    replays = replay_all(stream, MODELS, WAIT)
    metrics = judge_replays(stream, MODELS, replays, QUESTION).metrics
    history = stream.history
    figures = {f"{model} G-mean": metrics[model]["gmean"] for model in (*MODELS, BASELINE)}
    for model in ("odasc", "hindsight", BASELINE):
        figures[f"{model} AUC"] = metrics[model]["auc"]
    for model in ("odasc", "hindsight"):
        figures[f"{model} RMSE"] = doubt_error(history.time, history.event_time, replays[model].doubt)
    figures["calibration"] = metrics["hindsight"]["calibration_error"]
    return figures


def main():
    rows = {}
    for name, stream in commit_streams(arguments(__doc__).data).items():
        figures = figures_of(stream)
        header = list(figures)
        rows[name] = list(figures.values())
    groups = {"chosen on": CHOSEN_ON, "confirmed on": set(rows) - set(CHOSEN_ON), "all": list(rows)}
    rows |= {f"mean, {group}": np.mean([rows[name] for name in names], axis=0) for group, names in groups.items()}
    report(["stream", *header], [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()])


if __name__ == "__main__":
    main()
