"""The table ensemble beside CatBoost's defaults, on CSV files whose last column is the target."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from common import report, seconds
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from belated import IMLEnsemble


def judge(model, X, y):
    """The AUC on a quarter of the rows, and the CPU seconds of a fit on the rest."""
    train, test, labels, truth = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    cost = seconds(model.fit, train, labels, repeats=1)
    return roc_auc_score(truth, model.predict_proba(test)[:, 1]), cost


def compare(path):
    X = pd.read_csv(path)
    y = X.pop(X.columns[-1])
    IMLEnsemble().fit(X[:8_000], y[:8_000])  # compile first
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    peer = CatBoostClassifier(cat_features=text, thread_count=1, verbose=False, allow_writing_files=False)
    auc, cost = judge(IMLEnsemble(), X, y)
    peer_auc, peer_cost = judge(peer, X.assign(**{name: X[name].fillna("gap").astype(str) for name in text}), y)
    return len(X), auc, peer_auc, auc - peer_auc, cost / peer_cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    results = {path.stem: compare(path) for path in parser.parse_args().tables}
    results["mean"] = np.mean(list(results.values()), axis=0)
    rows = [
        [name, f"{n_rows:,.0f}", f"{auc:.4f}", f"{peer_auc:.4f}", f"{lead:+.4f}", f"{ratio:.2f}"]
        for name, (n_rows, auc, peer_auc, lead, ratio) in results.items()
    ]
    report(["table", "rows", "AUC", "CatBoost", "lead", "fit time to CatBoost's"], rows)


if __name__ == "__main__":
    main()
