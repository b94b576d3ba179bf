"""IML beside kNN on the unscaled NASA sets; then the ensemble and its ablation beside a balanced random forest."""

import itertools
from typing import NamedTuple

import numpy as np
from common import arguments, report, seconds, tables
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from belated import IMLClassifier, IMLEnsemble
from belated.evaluation.tables.figures import table_metrics

ABLATION = {
    "BalancedRandomForest": BalancedRandomForestClassifier(random_state=0),
    "IMLEnsemble": IMLEnsemble(),
    "no metric learning": IMLEnsemble(shrinkage=1),
    "no kernel": IMLEnsemble(partners=("linear", "trees")),
    "no linear": IMLEnsemble(partners=("kernel", "trees")),
    "no trees": IMLEnsemble(partners=("kernel", "linear")),
    "no partners": IMLEnsemble(partners=()),
    "no partners, no metric learning": IMLEnsemble(partners=(), shrinkage=1),
    "neighbourhood weights": IMLEnsemble(neighbourhood_weights=True),
}


class Means(NamedTuple):
    """A model's mean figures over some splits, and the mean CPU seconds of a fit."""

    auc: float
    f1: float
    seconds: float


def judge(model, sets, rates, repeats):
    """A model's `Means` on some sets, of which it learns from each of the `rates`, a share of the rows."""
    results = []
    for (X, y), rate, seed in itertools.product(sets.values(), rates, range(repeats)):
        train, test, labels, truth = train_test_split(X, y, train_size=rate, stratify=y, random_state=seed)
        cost = seconds(model.fit, train, labels, repeats=1)
        figures = table_metrics(truth == 1, model.predict_proba(test)[:, 1], model.predict(test) == 1)
        results.append((figures["auc"], figures["f1"], cost))
    return Means(*np.mean(results, axis=0))


def iml_beside_knn(nasa, steps, repeats):
    """The mean figures of kNN and of IML behind some steps of a pipeline, and IML's mean relative gains."""
    rates = (0.2, 0.4, 0.6, 0.8)
    iml = np.array([judge(make_pipeline(*steps, IMLClassifier()), nasa, [rate], repeats) for rate in rates])
    knn = np.array([judge(make_pipeline(*steps, KNeighborsClassifier(3)), nasa, [rate], repeats) for rate in rates])
    levels = [Means(*by_rate.mean(axis=0)) for by_rate in (knn, iml)]
    gain = Means(*(iml / knn - 1).mean(axis=0))
    return [*(f"{level.auc:.3f} / {level.f1:.3f}" for level in levels), f"{gain.auc:+.1%}", f"{gain.f1:+.1%}"]


def main():
    options = arguments(__doc__, repeats=5)
    nasa = tables(options.data, "nasa")
    rows = [
        ["unscaled", *iml_beside_knn(nasa, [], options.repeats)],
        ["scaled", *iml_beside_knn(nasa, [StandardScaler()], options.repeats)],
    ]
    report(["NASA, AUC / F1", "kNN", "IML", "AUC gain", "F1 gain"], rows)

    IMLEnsemble().fit(*nasa["CM1"])  # compile first
    everything = tables(options.data)
    results = {name: judge(model, everything, (0.2, 0.5, 0.8), options.repeats) for name, model in ABLATION.items()}
    forest = results["BalancedRandomForest"]
    rows = [
        (name, f"{means.auc:.4f}", f"{means.f1:.4f}", f"{means.seconds / forest.seconds:.2f}")
        for name, means in results.items()
    ]
    report(["16 sets", "AUC", "F1", "fit time to the forest's"], rows)


if __name__ == "__main__":
    main()
