"""`belated.evaluate`: the command's work, for a frame or a path."""

import os
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from belated.data.durations import Duration
from belated.data.frames import raw_table
from belated.data.options import Options
from belated.data.schema import Schema
from belated.errors import InputError, require_count
from belated.evaluation import contenders
from belated.evaluation.evaluate import judge_replays, replay_all
from belated.evaluation.extras import Wishes
from belated.evaluation.judge import BASELINE, Evaluation
from belated.evaluation.question import Question
from belated.evaluation.study import Asked, Study, study_table
from belated.experiments.results import CommandResult
from belated.learners.base import Model, Offer, Terms, offers_of, require_offer
from belated.learners.catalogue import CLASSES
from belated.learners.foreign.interfaces import interface_meant
from belated.learners.foreign.model import ForeignModel, as_stream_model, name_of
from belated.report import streams
from belated.report.terminal import Progress, printable
from belated.stream.arrivals import for_stream
from belated.stream.files import open_stream
from belated.stream.history import History, time_order
from belated.stream.reading import Stream
from belated.stream.replay import Replay

_READING = (
    *("time", "event_time", "label", "delay", "id", "ignore", "keep", "text", "preset", "missing"),
    *("events", "retract", "outcome", "positive", "closed", "open"),
    *("decimal", "date_order", "time_unit", "time_origin", "sheet", "header"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Result(CommandResult):
    """What `belated evaluate` prints. It shows as that text, and is a mapping with the keys of `--json`.

    Attributes:
        evaluation: The figures and their intervals.
        stream: The rows that were read.
        replays: By model, what it said about each row of `stream`.
        reading_notes: What was decided about the data and the durations.
    """

    evaluation: Evaluation
    stream: Stream
    replays: dict[str, Replay]
    reading_notes: list[str]

    def __repr__(self) -> str:
        return "\n".join(map(printable, [*streams.as_lines(self.evaluation), *self.reading_notes]))

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        """The figures of each model, the rival and "baseline", by name; ready for `pandas.DataFrame`."""
        return self.evaluation.metrics

    @property
    def verdicts(self) -> list[str]:
        """The sentences that say whether each model beat the baseline."""
        return self["verdicts"]

    def predictions(self, model: str | None = None) -> dict[str, Any]:
        """The columns of `--predictions`, for the named model or the first."""
        replay = self.replays[model or next(iter(self.replays))]
        return streams.prediction_columns(self.stream, replay.score, replay.flag, replay.reasons, replay.by_kind)

    def save_report(self, path: str | os.PathLike[str], title: str = "Evaluation") -> None:
        """Write the page of `--report`."""
        from belated.report.stream_page import stream_page

        stream_page(self.evaluation, title).save(Path(path))

    def _make_document(self) -> dict[str, Any]:
        return streams.as_document(self.evaluation)

    def _repr_html_(self) -> str:
        from belated.report.stream_page import stream_page

        return stream_page(self.evaluation, "", with_charts=False).as_fragment()


def evaluate(
    data: Any,
    model: Any = "hindsight",
    *,
    wait: Duration | None = None,
    horizon: Duration | None = None,
    budget: float | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    amount: str | None = None,
    rival: str | None = None,
    by: str | None = None,
    skip: int = 0,
    as_of: Any = None,
    seed: int = 0,
    explain: bool = False,
    memory: int | None = None,
    threads: int | None = None,
    working: Progress | None = None,
    **reading: Any,
) -> Result:
    """Replay a history, and judge models on "an event within the horizon" beside a baseline.

    Args:
        data: A pandas or Polars frame, or a path, with `time`, `event_time`, any `id`, and features. The path is that
            of a file, or of a folder or pattern of parts.
        model: The name of one of belated's stream models, or anything that `replay` takes as a model; a list of
            these; or a dict of them by the names to show.
        wait, horizon: With neither given, both are fitted to the delays if the defaults would not do.
        budget, miss_cost, false_alarm_cost: How the models and the baseline set their flags.
        amount, rival, by: The columns with what an item puts at stake, someone else's score, and the segments.
        skip: So many first items are not judged.
        as_of: When the data ends; by default, at its latest time.
        seed: For the models that are given by name, as a class or as a function.
        explain, memory, threads: As in `replay`.
        working: Makes a progress bar, given a description and a total.
        reading: The command's reading options, such as `time="booked"`, `ignore=["note"]` or `preset="commit-guru"`.
            `outcome` and `positive` say how items ended; `events` and `retract` are frames or paths.

    Returns:
        The figures, the verdicts and each model's predictions.

    >>> import belated, pandas
    >>> X, time, event_time = belated.generate(5_000)
    >>> result = belated.evaluate(pandas.DataFrame(X).assign(time=time, event_time=event_time), budget=0.1)
    >>> result["lead_metric"], result.verdicts[0].split(":")[0]
    ('recall_at_budget', 'hindsight beats the baseline in recall at a budget of 10%')
    """
    require_count("skip", skip, 0, 2**62)
    models = _by_name(model, seed)
    terms = settle_terms(models, Terms(horizon, budget, miss_cost, false_alarm_cost))
    if isinstance(data, Study):  # the command reads first, so as to tell of that before the long work
        study = data
    else:
        asked = Asked(wait, terms.horizon, as_of)
        study = read_study(data, asked, Wishes(rival, amount, by), reading, working=working)
    foreign = {name: each for name, each in models.items() if isinstance(each, ForeignModel)}
    if foreign:
        study = replace(study, with_ids=True)
    stream, extras = study.finish()
    question = question_of(study, terms, skip)
    models = {name: for_stream(asking(each, question), stream) for name, each in models.items()}
    bar = working("Replaying", len(models) * len(stream.rows)) if working else nullcontext(None)
    with bar as advance:
        replays = replay_all(
            stream,
            models,
            question.wait,
            explain=explain,
            memory=memory,
            threads=threads,
            progress=advance,
            with_suspicion=study.with_suspicion,
        )
        evaluation = judge_replays(stream, models, replays, question, extras)
    for name, each in foreign.items():
        replays[name] = _with_judged_flags(replays[name], stream.history, question)
        evaluation.notes.extend(each.notes())
    if study.durations.reason:
        evaluation.notes.append(study.durations.reason)
    return Result(evaluation, stream, replays, study.scan.reader.notes)


def question_of(study: Study, terms: Terms, skip: int = 0) -> Question:
    """What the models are judged on: the study's wait and horizon, with the budget or costs of `terms`."""
    return Question(
        study.durations.wait,
        study.durations.horizon,
        terms.budget,
        terms.miss_cost,
        terms.false_alarm_cost,
        skip,
        study.as_of,
        is_papers=bool(study.scan.schema.preset),
    )


def asking(model: Model, question: Question) -> Model:
    """The model, set to answer this question if it can be."""
    if Offer.CHANCES not in model.offers:
        return model
    return model.with_terms(Terms(question.horizon, question.budget, question.miss_cost, question.false_alarm_cost))


def read_study(
    data: Any,
    asked: Asked,
    wishes: Wishes,
    reading: dict[str, Any],
    caller: str = "evaluate",
    working: Progress | None = None,
) -> Study:
    """A frame or a file, by the reading options that the function `caller` was given."""
    if unknown := [name for name in reading if name not in _READING]:
        raise TypeError(f"{caller}() got an unexpected keyword argument {unknown[0]!r}")
    defaults = {name: getattr(Options, name) for name in _READING}
    options = Options.from_python(like_a_file=True, **defaults | reading)
    if isinstance(data, str | os.PathLike):
        table = open_stream(Path(data), options, Schema(), working)
    elif hasattr(data, "columns"):
        table = raw_table(data)
    else:
        raise InputError(f"data must be a frame or a path, not a {type(data).__name__}.")
    return study_table(table, options, asked, wishes)


def settle_terms(models: Mapping[str, Model], given: Terms) -> Terms:
    """The horizon, budget and costs that are given, or else the models' own, on which they must agree."""
    if given._replace(horizon=None) != Terms():
        require_flags_as_asked(models.values())
    settled = {}
    for name, value in given._asdict().items():
        own = [getattr(model.terms, name) for model in models.values()]
        stated = [each for each in own if each is not None]
        if value is None and stated:
            value = stated[0]
            if any(each != value for each in stated):
                raise InputError(
                    f"The models differ in their {name}, so they answer different questions. Give one for all."
                )
        settled[name] = value
    return Terms(**settled)


def require_flags_as_asked(models: Collection[Model]) -> None:
    """Refuse a budget or costs that none of the models would heed. A foreign model's flags are set for it."""
    if not any(isinstance(model, ForeignModel) for model in models):
        require_offer(offers_of(models), Offer.CHANCES)


def _with_judged_flags(replay: Replay, history: History, question: Question) -> Replay:
    """With the flags that a budget or costs gave a model that knows of neither."""
    if not question.budget and question.threshold is None:
        return replay
    order = time_order(history.time)
    judged = contenders.of_model(replay.score[order], replay.flag[order], False, history.select(order), question)
    flag = np.empty(len(order), bool)
    flag[order] = judged.flag
    return replace(replay, flag=flag)


def _by_name(model: Any, seed: int) -> dict[str, Model]:
    if isinstance(model, Mapping):
        named = [(str(name), each) for name, each in model.items()]
    else:
        # River's ensembles are collections too.
        is_one = isinstance(model, str) or not isinstance(model, Collection) or interface_meant(model)
        named = [(_default_name(each), each) for each in ([model] if is_one else model)]
    models = {name: _as_model(each, name, seed) for name, each in named}
    if not models or len(models) < len(named) or BASELINE in models:
        raise InputError("Each model needs a name of its own. Give them as a dict by name.")
    return models


def _default_name(given: Any) -> str:
    name = name_of(given)
    return name.lower() if name.lower() in CLASSES else name


def _as_model(given: Any, name: str, seed: int) -> Model:
    if not isinstance(given, str) or ":" in given:
        return as_stream_model(given, name, seed)
    if given.lower() not in CLASSES:
        raise InputError(f"model must be a stream model, MODULE:NAME, or one of {', '.join(CLASSES)}; not {given!r}.")
    return CLASSES[given.lower()](seed=seed)
