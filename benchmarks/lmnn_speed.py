"""LMNN beside metric-learn 0.7 on a scaled 80% split of each NASA set; then its time and memory on 100,000 rows."""

import resource
import time

import metric_learn
import numpy as np
from common import arguments, report, seconds, tables
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils import validation
from threadpoolctl import threadpool_limits

from belated import LMNN
from belated.tabular.margin import MarginLoss

N_NEIGHBOURS = 3
PUSH_WEIGHT = 0.5  # the default of both


def main():
    # metric-learn passes an argument that scikit-learn has dropped.
    metric_learn._util.check_X_y = lambda *given, force_all_finite, **options: validation.check_X_y(*given, **options)
    metric_learn._util.check_array = lambda X, force_all_finite, **options: validation.check_array(X, **options)
    threadpool_limits(1)  # a second thread only spins, and would double the peer's CPU time
    rows = []
    for name, (X, y) in tables(arguments(__doc__).data, "nasa").items():
        X, _, y, _ = train_test_split(X, y, train_size=0.8, stratify=y, random_state=0)
        X = scale(X)
        peer = metric_learn.LMNN(n_neighbors=N_NEIGHBOURS, random_state=0)
        model = LMNN(N_NEIGHBOURS)
        theirs = seconds(peer.fit, X, y, repeats=2)
        ours = seconds(model.fit, X, y)
        loss = MarginLoss(X, y, N_NEIGHBOURS, PUSH_WEIGHT, np.ones(len(y)))
        our_loss, _ = loss(model.components_)
        their_loss, _ = loss(peer.components_)
        ratio = our_loss / their_loss
        rows.append((name, f"{theirs:.2f}", f"{ours:.4f}", f"{theirs / ours:.0f}", f"{ratio:.3f}"))
    report(["CPU seconds", "metric-learn", "LMNN", "speed ratio", "loss ratio"], rows)

    start = time.process_time()
    LMNN().fit(*make_classification(100_000, 20, weights=[0.9], random_state=0))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"100,000 x 20: {time.process_time() - start:.1f} CPU seconds; the whole run peaked at {peak:.0f} MB.")


if __name__ == "__main__":
    main()
