import pandas as pd
import pytest
from repos import code
from sklearn.metrics import roc_auc_score

from belated.git.risk import model as risk_model

RISKY = {"src/new.py": code(*(f"{' ' * 16}step{line}" for line in range(150))), "src/small.py": code("a")}


@pytest.mark.parametrize("model", ["hindsight", "odasc"])
def test_a_range_is_scored_riskiest_first_with_reasons(long, score, model):
    small, large = long.commit("Small", {"src/b.py": code("b")}), long.commit("Large", RISKY)
    first, second = score("HEAD~2..", "--model", model)
    assert (first["id"], second["id"], first["files"]) == (large, small, ["src/new.py", "src/small.py"])
    assert first["percentile"] > 80 > 50 > second["percentile"]
    assert first["chance"] > 2 * second["chance"]
    assert "Higher: it adds 151 lines of code, with 151 calls." in first["reasons"]
    assert len(first["reasons"]) == 3


def test_a_merge_stands_for_its_commits(long, score):
    long.git("checkout", "-q", "-b", "side")
    commits = {long.commit("Small", {"src/b.py": code("b")}), long.commit("Large", RISKY)}
    long.git("checkout", "-q", "main")
    long.merge("side")
    assert {each["id"] for each in score()} == commits


def test_staged_scores_as_its_commit_would_and_the_gate_trips(long, score, cli):
    long.write(RISKY)
    long.git("add", "-A")
    [staged] = score("--staged")
    cli("git", "score", "--staged", "--repo", long.path, "--fail-above", 80, exit_code=3)
    cli("git", "score", "--staged", "--repo", long.path, "--fail-above", 100)
    long.commit("Large")
    [committed] = score()
    assert (staged["id"], staged["files"]) == ("staged", committed["files"])
    assert staged["percentile"] == pytest.approx(committed["percentile"], abs=2)


def test_a_young_repository_ranks_by_size_with_no_probability(repo, score, cli):
    repo.write({"a.py": code("a")})
    repo.git("add", "-A")
    assert score("--staged")[0]["percentile"] is None
    for size in (1, 9, 3, 5):
        repo.commit("Add", {f"{size}.py": code(*"x" * size)})
    [advice] = score()
    assert (advice["basis"], advice["percentile"], advice["chance"]) == ("size", 66.7, None)
    assert "too little history" in cli("git", "score", "--repo", repo.path).stdout
    assert "too little history" in cli("git", "backtest", "--repo", repo.path).stdout


def test_a_repositorys_text_stays_text(repo, cli):
    repo.commit("Add", {"b.py": code("b")})
    repo.commit("\x1b[2J `` @all <img src=x> \u202e", {"[a](b)`.py": code("a")})
    assert r"\x1b[2J" in cli("git", "score", "--repo", repo.path).stdout
    markdown = cli("git", "score", "--repo", repo.path, "--format", "markdown").stdout
    assert r"``` \x1b[2J `` @all <img src=x> \u202e ```" in markdown
    assert "`` [a](b)`.py ``" in markdown


@pytest.mark.parametrize("era", [4_096, 300])
def test_the_backtest_gives_each_commit_the_score_that_it_had_at_the_time(
    long, score, cli, mine, tmp_path, era, monkeypatch
):
    monkeypatch.setattr(risk_model, "ERA", era)
    result = cli.json("git", "backtest", "--repo", long.path, "--predictions", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", index_col="id", converters={"score": float})
    for back in (0, 250, 450):
        [then] = score(f"HEAD~{back}", "--cache", tmp_path / f"then{back}")
        assert then["score"] == written.score[then["id"]]
    judged = mine().join(written.score)[result["too_early"] : -result["young"]]
    assert result["model"]["auc"] == pytest.approx(roc_auc_score(judged.event_time.notna(), judged.score))
    assert result["baseline"]["auc"] == pytest.approx(roc_auc_score(judged.event_time.notna(), judged.code_added))
    assert result["lead"]["auc"] > result["margins"]["lead"]["auc"] > 0


def test_evaluate_reads_a_mined_file_with_no_options(long, mine, cli, tmp_path):
    mine()
    assert cli.json("evaluate", tmp_path / "mined.csv")["models"]["hindsight"]["auc"] > 0.7
