import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from own_models import own_folder
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import belated
from belated.experiments import odasc, sources
from belated.stream.commit_guru import FEATURES


def commit_stream(seed):
    X, time, event_time = belated.generate(2_300, n_features=14, event_rate=0.3, seed=seed)
    frame = pd.DataFrame(np.exp(X.clip(-3, 3)).round(2), columns=FEATURES)
    labels = {
        "contains_bug": np.isfinite(event_time) * 1,
        "days_to_first_fix": np.nan_to_num(event_time - time) / 86_400,
    }
    return frame.assign(author_date_unix_timestamp=time.round(), **labels).to_csv(index=False)


@pytest.fixture
def own(tmp_path):
    with own_folder(tmp_path):
        yield


def test_odasc_writes_each_method_and_names_what_is_missing(cli, write, tmp_path, own):
    for seed, name in enumerate(("camel", "rust")):
        write(commit_stream(seed), f"{name}_vld_st.csv")
    added = ["--add", "own:Counts", "--add", "own:sampled"]
    result = cli("reproduce", "odasc", "--data", ".", "--out", "out", "--seeds", 2, "--jobs", 1, *added, "--json")
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.groupby(["dataset", "method"]).seed.count().to_dict() == {
        (name, method): 2 for name in ("camel", "rust") for method in (*odasc.METHODS, "own:Counts", "own:sampled")
    }
    assert rows.gmean.between(0, 1).all()
    assert "brackets, broadleaf, corefx" in result.stderr
    page = (tmp_path / "out/report.html").read_text()
    assert "(0.650)" in page  # the paper's figure for camel
    assert "own:Counts against each other method" in page

    counts, sampled = (rows[rows.method == name] for name in ("own:Counts", "own:sampled"))
    assert set(counts.settings) == {"sign=1"}  # the other flags nothing
    assert counts.rmse.between(0.1, 0.6).all()
    assert sampled.rmse.isna().all()
    assert sampled.gmean.nunique() == 4  # each seed reaches the sampler

    shown = json.loads(result.stdout)
    means = rows.pivot_table("gmean", "dataset", "method")
    ranks = means.drop(columns=["hindsight", "size-rule"]).rank(axis=1, ascending=False).mean()
    assert shown["ranks"]["gmean"]["mean_ranks"] == pytest.approx(ranks.to_dict())
    differences = {each["rival"]: each["difference"] for each in shown["comparisons"] if each["method"] == "own:Counts"}
    expected = (means["own:Counts"].mean() - means.mean()).drop("own:Counts")
    assert differences == pytest.approx(expected.to_dict(), abs=1e-5)


def test_iml_runs_every_rate_and_ratio(cli, write, tmp_path, own):
    X, _, event_time = belated.generate(90, n_features=8, event_rate=0.3)
    y = np.isfinite(event_time)
    write(pd.DataFrame(X).assign(y=y + 1).to_csv(index=False, header=False), "australian.csv")
    shown = cli.json("reproduce", "iml", "--data", ".", "--out", "out", "--seeds", 1, "--jobs", 1, "--add", "own:tuned")
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert (rows.method.nunique(), sorted(set(rows.rate * 100 // 1))) == (13, list(range(20, 100, 10)))
    assert (tmp_path / "out/report.html").read_text().count("<svg") == 4
    assert "none of the data sets" in cli.error("reproduce", "odasc", "--data", tmp_path, "--out", tmp_path / "out")

    X_labelled, X_test, y_labelled, y_test = train_test_split(X, y, train_size=0.7, stratify=y, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky")).fit(X_labelled, y_labelled)
    [row] = rows.query("method == 'own:tuned' and rate == 0.7").itertuples()
    assert "class_weight=None" in row.settings
    assert row.auc == pytest.approx(roc_auc_score(y_test, model.decision_function(X_test)), abs=1e-5)
    means = rows.groupby("method").auc.mean()[list(shown["ranks"]["auc"]["mean_ranks"])]
    assert shown["ranks"]["auc"]["mean_ranks"]["own:tuned"] == stats.rankdata(-means)[-1]
    assert {each["verdict"] for each in shown["comparisons"]} == {"not significant"}  # on one data set


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder served in place of GitHub, and the paths that were asked for."""
    asked, folder = [], tmp_path / "mirror" / sources._ORIGINS["nasa/"]
    folder.mkdir(parents=True)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "mirror")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("BELATED_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("BELATED_DATA_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder, asked
        server.shutdown()


def test_downloads_are_announced_checked_and_cached(mirror, cli, tmp_path):
    (folder, asked), told = mirror, []
    (folder / "CM1.arff").write_bytes(b"hello\n")
    # The second is `git hash-object` of the same bytes.
    for checksum in (hashlib.sha256(b"hello\n").hexdigest(), "ce013625030ba8dba906f756967f9e9ca394464a"):
        paths, _ = sources.locate({"nasa/CM1.arff": checksum}, None, told.append)
        assert paths["CM1"].read_bytes() == b"hello\n"
    assert len(asked) == len(told) == 1
    assert "does not match its checksum" in cli.error("reproduce", "iml", "--out", tmp_path / "out")
    assert "with --data" in cli.error("reproduce", "odasc", "--out", tmp_path / "out")


def test_the_pinned_checksums_are_those_of_the_tables(shared):
    for file, checksum in sources.TABLES.items():
        assert hashlib.sha256((shared / "data" / file).read_bytes()).hexdigest() == checksum
