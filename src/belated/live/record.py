"""A live run's track record: what it told its remembered items, and what became of them."""

from typing import NamedTuple

import numpy as np

from belated.evaluation import contenders
from belated.evaluation.judge import Evaluation, judge
from belated.evaluation.question import Question
from belated.learners.base import Model, Offer
from belated.live.run import Run
from belated.stream.history import History


class Record(NamedTuple):
    """A copy, so that judging it holds up no other call. `given` is what each item of the history was told."""

    model: Model
    question: Question
    history: History
    given: np.ndarray

    @classmethod
    def of(cls, run: Run, question: Question) -> Record:
        items, history = run.remembered()
        return cls(run.model, question, history, run.given_to(items))

    @property
    def name(self) -> str:
        """The model's, as `--model` takes it."""
        return type(self.model).__name__.lower()

    def evaluate(self, size: str | None) -> Evaluation:
        """Beside a baseline that goes by the feature `size`, or the best one. There must be an item."""
        is_calibrated = Offer.CHANCES in self.model.offers
        score = self.given["score"].copy()
        flag = self.given["flag"].copy()
        said = contenders.of_model(score, flag, is_calibrated, self.history, self.question)
        said = said._replace(by_kind=tuple(self.given["by_kind"].T.copy()))
        return judge(self.history, {self.name: said}, self.question, size)
