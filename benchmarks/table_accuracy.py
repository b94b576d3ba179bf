"""IML beside kNN on the unscaled NASA sets; then the ensemble and its ablation beside a balanced random forest."""

import itertools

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


def judge(model, sets, rates, repeats):
    """Mean AUC, F1 and CPU seconds of a fit."""
    results = []
    for (X, y), rate, seed in itertools.product(sets.values(), rates, range(repeats)):
        train, test, labels, truth = train_test_split(X, y, train_size=rate, stratify=y, random_state=seed)
        cost = seconds(model.fit, train, labels, repeats=1)
        figures = table_metrics(truth == 1, model.predict_proba(test)[:, 1], model.predict(test) == 1)
        results.append((figures["auc"], figures["f1"], cost))
    return np.mean(results, axis=0)


def main():
    options = arguments(__doc__, repeats=5)
    nasa, everything, rates = tables(options.data, "nasa"), tables(options.data), (0.2, 0.4, 0.6, 0.8)
    rows = []
    for name, steps in (("unscaled", ()), ("scaled", (StandardScaler(),))):
        pair = make_pipeline(*steps, IMLClassifier()), make_pipeline(*steps, KNeighborsClassifier(3))
        iml, knn = (np.array([judge(model, nasa, [rate], options.repeats) for rate in rates]) for model in pair)
        gains = (iml / knn - 1).mean(axis=0)
        levels = (f"{each[:, 0].mean():.3f} / {each[:, 1].mean():.3f}" for each in (knn, iml))
        rows.append((name, *levels, f"{gains[0]:+.1%}", f"{gains[1]:+.1%}"))
    report(["NASA, AUC / F1", "kNN", "IML", "AUC gain", "F1 gain"], rows)

    IMLEnsemble().fit(*nasa["CM1"])  # compile first
    results = {name: judge(model, everything, (0.2, 0.5, 0.8), options.repeats) for name, model in ABLATION.items()}
    peer_cost = results["BalancedRandomForest"][2]
    rows = [(name, f"{auc:.4f}", f"{f1:.4f}", f"{cost / peer_cost:.2f}") for name, (auc, f1, cost) in results.items()]
    report(["16 sets", "AUC", "F1", "fit time to the forest's"], rows)


if __name__ == "__main__":
    main()
