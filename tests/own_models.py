"""A user's own modules, in a folder of their own that the tests run from."""

import sys
from contextlib import contextmanager

import pytest

HELPER = """
def share(count, total):
    return (count + 1) / (total + 2)
"""
MODULE = """
import numpy as np
from river import imblearn, linear_model, preprocessing
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import belated
from own_helper import share

print("importing")


class Counts(belated.StreamLearner):
    grid = {"sign": [-1, 1]}

    def __init__(self, sign=1):
        self.sign = sign
        self.events = self.labels = 0

    def score(self, item):
        return float(self.sign * item.features.get("ns", 0) > 1.2)

    def learn(self, item, label):
        self.events += label.corrects
        self.labels += 1
        return 1 - share(self.events, self.labels)


class Talker(Counts):
    def score(self, item):
        print("scoring")
        return 0.5


class Deaf:
    def score(self, item):
        return 0.5


class Terse(Deaf):
    def learn(self, label):
        pass


class Abstract(belated.StreamLearner):
    score = Deaf.score


def logistic(class_weight=None):
    return make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", class_weight=class_weight))


def needy(depth):
    pass


def misnamed():
    return logistic()


def unlisted():
    return logistic()


misnamed.grid = {"logisticregression__toll": [1]}
unlisted.grid = {"class_weight": "balanced"}
tuned = logistic()
tuned.grid = {"standardscaler__with_std": [True], "logisticregression__class_weight": [{0: 1, 1: 0}, None]}
sampled = preprocessing.StandardScaler() | imblearn.RandomUnderSampler(
    linear_model.LogisticRegression(), {False: 0.5, True: 0.5}
)
ridge = make_pipeline(StandardScaler(), Ridge())
river_regressor = preprocessing.StandardScaler() | linear_model.LinearRegression()
number = 3
"""


@contextmanager
def own_folder(folder):
    """Run from a folder with the modules `own` and `own_helper`, and forget them afterwards."""
    (folder / "own.py").write_text(MODULE)
    (folder / "own_helper.py").write_text(HELPER)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", list(sys.path))
        try:
            yield folder
        finally:
            for name in [name for name in sys.modules if name == "own" or name.startswith("own_")]:
                if name != __name__:
                    del sys.modules[name]
