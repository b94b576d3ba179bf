import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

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


def test_odasc_writes_each_method_and_names_what_is_missing(cli, write, tmp_path):
    for seed, name in enumerate(("camel", "rust")):
        write(commit_stream(seed), f"{name}_vld_st.csv")
    result = cli("reproduce", "odasc", "--data", tmp_path, "--out", tmp_path / "out", "--seeds", 2, "--jobs", 1)
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert rows.groupby(["dataset", "method"]).seed.count().to_dict() == {
        (n, m): 2 for n in ("camel", "rust") for m in odasc.METHODS
    }
    assert rows.gmean.between(0, 1).all()
    assert "brackets, broadleaf, corefx" in result.stderr
    assert "(0.650)" in (tmp_path / "out/report.html").read_text()  # the paper's figure for camel


def test_iml_runs_every_rate_and_ratio(cli, write, tmp_path):
    X, _, event_time = belated.generate(90, n_features=8, event_rate=0.3)
    write(pd.DataFrame(X).assign(y=np.isfinite(event_time) + 1).to_csv(index=False, header=False), "australian.csv")
    cli("reproduce", "iml", "--data", tmp_path, "--out", tmp_path / "out", "--seeds", 1, "--jobs", 1)
    rows = pd.read_csv(tmp_path / "out/results.csv")
    assert (rows.method.nunique(), sorted(set(rows.rate * 100 // 1))) == (12, list(range(20, 100, 10)))
    assert (tmp_path / "out/report.html").read_text().count("<svg") == 4
    assert "none of the data sets" in cli.error("reproduce", "odasc", "--data", tmp_path, "--out", tmp_path / "out")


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
