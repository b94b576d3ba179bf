import shutil

import pandas as pd
import pytest
from repos import Repo, import_long_history


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture(scope="session")
def long_original(tmp_path_factory):
    original = Repo(tmp_path_factory.mktemp("long") / "repo")
    import_long_history(original)
    return original


@pytest.fixture
def long(repo, long_original):
    """The repository, with a long history that has not been mined. A copy is quicker than an import."""
    shutil.copytree(long_original.path, repo.path, dirs_exist_ok=True)
    repo.now = long_original.now
    return repo


@pytest.fixture
def review(cli, repo):
    return lambda *arguments: cli.json("git", "score", *arguments, "--repo", repo.path)


@pytest.fixture
def score(review):
    return lambda *arguments: review(*arguments)["commits"]


@pytest.fixture
def mine(cli, repo, tmp_path):
    def run(*options, path=repo.path):
        cli("git", "mine", "--repo", path, "--out", tmp_path / "mined.csv", *options)
        return pd.read_csv(tmp_path / "mined.csv", index_col="id", dtype={"id": str})

    return run


@pytest.fixture
def fixed(mine):
    """The commits that have an event."""
    return lambda *options: set(mine(*options).dropna(subset="event_time").index)
