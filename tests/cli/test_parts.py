"""A history in parts gives what the same rows do in one file."""

import json

import numpy as np
import pandas as pd
import pytest

import belated
from belated.data import scratch
from belated.io import joined, limits
from belated.learners.hindsight.learner import HindsightLearner
from belated.stream import schedule

N_ROWS = 1_500
CUTS = (0, 3, 410, 700, 1_111, N_ROWS)


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(scratch, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(scratch, "LEAST_SPILLED", 500)
    monkeypatch.setattr(joined, "MOST_VALUES_IN_MEMORY", 300)
    monkeypatch.setattr(schedule, "MOST_BYTES_IN_MEMORY", 50_000)


@pytest.fixture
def frame():
    """Many items share a time, also across the cuts."""
    X, time, event_time = belated.generate(N_ROWS, n_features=8, gap="6h", seed=3)
    random = np.random.default_rng(0)
    days = 3 * 86_400
    return pd.DataFrame(X[:, :4].round(4), columns=list("abcd")).assign(
        id=[f"item {row}" for row in range(N_ROWS)],
        time=pd.to_datetime(time // days * days + 60, unit="s"),
        event_time=pd.to_datetime(event_time.round(), unit="s"),
        shop=random.choice(["north", "south", "east"], N_ROWS),
        card=[f"c{code}" for code in random.integers(0, 900, N_ROWS)],
    )


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path, index=False)
    return path


def split(frame, folder, names=None, suffix=".csv"):
    names = names or [f"part-{5 * number}{suffix}" for number in range(len(CUTS) - 1)]
    for name, start, stop in zip(names, CUTS, CUTS[1:], strict=False):
        save(frame[start:stop], folder / name)
    return folder


@pytest.fixture
def outputs(cli, tmp_path):
    def outputs(source, *options):
        document = cli.json("evaluate", source, "--predictions", tmp_path / "scores.csv", *options)
        return document, (tmp_path / "scores.csv").read_text()

    return outputs


@pytest.mark.parametrize(
    ("order", "suffix"),
    [("oldest first", ".csv"), ("oldest first", ".parquet"), ("newest first", ".csv"), ("none", ".parquet")],
)
def test_parts_equal_one_file(frame, tmp_path, outputs, order, suffix):
    frame = {"oldest first": frame, "newest first": frame[::-1], "none": frame.sample(frac=1, random_state=0)}[order]
    names = None if order == "none" else [name + suffix for name in "dbeac"]
    options = ("--rival", "d", "--by", "shop", "--amount", "a", "--budget", "10%", "--suspects", 3, "--explain")
    one = outputs(save(frame, tmp_path / f"one{suffix}"), *options)
    assert outputs(split(frame, tmp_path / "parts", names, suffix), *options) == one


def test_suspicion_is_worked_out_only_for_suspects(frame, tmp_path, cli, monkeypatch):
    split(frame, tmp_path / "parts")
    assert len(cli.json("evaluate", tmp_path / "parts", "--suspects", "3")["suspects"]) == 3
    monkeypatch.setattr(HindsightLearner, "suspicion", lambda *_: pytest.fail("Nobody asked for it."))
    assert "suspects" not in cli.json("evaluate", tmp_path / "parts")


def test_a_warehouse_folder_is_walked(frame, tmp_path, outputs, cli):
    names = ["y=1/a.parquet", "y=1/b.csv", "y=2/m=1/a.csv", "y=2/m=2/a.parquet", "y=3/a.csv"]
    folder = split(frame, tmp_path / "parts", names)
    save(frame[CUTS[-2] :][frame.columns[::-1]].rename(columns=str.upper), folder / names[-1])
    save(frame[:0], folder / "no rows.csv")
    save(frame[:9], folder / "_temporary/0/a.csv")
    for name in ("_SUCCESS", "y=1/.a.parquet.crc", "y=1/b.csv.crc", ".hidden", "README.md"):
        (folder / name).write_text("no data")
    one = outputs(save(frame, tmp_path / "one.csv"))
    assert outputs(folder) == outputs(folder / "y=*") == outputs(folder / "**" / "*") == one
    assert "Only the folders' names hold 'y'" in cli("check", folder).stdout
    assert belated.evaluate(folder).to_dict() == one[0]


def test_a_column_is_decided_once_for_all_parts(frame, tmp_path, outputs):
    late = np.arange(N_ROWS) >= CUTS[-2]
    frame = frame.assign(
        code=np.where(late, frame.card, frame.card.str[1:]),
        added=np.where(late, frame.b, np.nan),
        size=np.where(late, "2,5", [f"1,{row % 900 + 100}" for row in range(N_ROWS)]),
        opened=np.where(late, "25/01/2019", [f"0{row % 9 + 1}/02/2019" for row in range(N_ROWS)]),
    )
    assert outputs(split(frame, tmp_path / "parts")) == outputs(save(frame, tmp_path / "one.csv"))


def test_outcomes_may_come_in_parts_of_their_own(frame, tmp_path, outputs):
    events = frame[["id", "event_time"]].assign(outcome=np.resize(["fraud", "abuse", "paid"], N_ROWS))
    events = events.where(events.event_time.notna()).assign(id=frame.id)
    items = frame.drop(columns="event_time")
    kinds = ("--positive", "fraud", "--positive", "abuse")
    one = outputs(save(items, tmp_path / "one.csv"), "--events", save(events, tmp_path / "events.csv"), *kinds)
    assert len(one[0]["kinds"]) == 2
    assert outputs(split(items, tmp_path / "parts"), "--events", split(events, tmp_path / "events"), *kinds) == one


def test_an_id_that_two_parts_share_is_refused(frame, tmp_path, cli):
    frame.loc[1_200, "id"] = "item 7"
    events = save(frame[["id", "event_time"]], tmp_path / "events.csv")
    error = cli.error("evaluate", split(frame.drop(columns="event_time"), tmp_path / "parts"), "--events", events)
    assert "part-20.csv (row 1200), column 'id' holds 'item 7', which an earlier row has too" in error


def test_forecast_update_and_score_take_parts(frame, tmp_path, cli):
    frame = frame.sample(frac=1, random_state=1)
    sources = save(frame, tmp_path / "one.csv"), split(frame, tmp_path / "parts", suffix=".parquet")
    one, parts = (
        [
            cli.json("forecast", source, "--by", "shop", "--amount", "a"),
            cli.json("update", source.with_suffix(".state"), source),
            cli.json("score", source.with_suffix(".state"), source),
        ]
        for source in sources
    )
    assert parts == one


def test_a_bad_row_is_named_and_can_be_set_aside(frame, tmp_path, cli, outputs):
    frame = frame.astype({"b": object})
    frame.loc[415, "b"] = "oops"
    one = save(frame, tmp_path / "one.csv")
    folder = split(frame, tmp_path / "parts")
    assert f"Line 7 of {folder / 'part-10.csv'} (row 415), column 'b' holds 'oops'" in cli.error("evaluate", folder)
    for path in (one, folder / "part-20.csv"):
        path.write_text(path.read_text() + "1,2\n" + path.read_text().splitlines()[-1] + "\n")
    assert f"In {folder / 'part-20.csv'}: Line 391 has 2 cells" in cli.error("evaluate", folder)
    assert outputs(folder, "--rejects", tmp_path / "a.csv") == outputs(one, "--rejects", tmp_path / "b.csv")
    of_parts, of_one = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    assert of_parts.pop("file").tolist() == [str(folder / "part-10.csv"), str(folder / "part-20.csv")]
    assert of_parts.equals(of_one.drop(columns="file"))


def test_an_unsound_part_is_named(frame, tmp_path, cli):
    folder = split(frame, tmp_path / "parts")
    odd = save(frame[:50].drop(columns="c"), folder / "z.parquet")
    assert f"{odd} has no column 'c'" in cli.error("evaluate", folder)
    odd.write_bytes(odd.read_bytes()[:-20])
    assert f"In {odd}: The file is not a whole Parquet file" in cli.error("evaluate", folder)
    assert "There are no data files" in cli.error("evaluate", folder / "*.tsv")


def test_an_output_is_never_a_part(frame, tmp_path, cli):
    folder = split(frame, tmp_path / "parts")
    for source in (folder, folder / "*.csv"):
        assert "would overwrite" in cli.error("evaluate", source, "--predictions", folder / "part-5.csv")
        assert "for a part of" in cli.error("evaluate", source, "--predictions", folder / "scores.csv")
    assert "for a part of" in cli.error("update", folder / "state", folder)
    assert json.loads(cli("check", folder / "p*", "--json", "--rejects", folder / "bad.csv").stdout)["rows"] == N_ROWS


@pytest.mark.parametrize("limit", ["MAX_PARTS", "MAX_TOTAL_ROWS", "MAX_TOTAL_CELLS"])
def test_parts_past_a_limit_are_refused(frame, tmp_path, cli, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 4)
    assert "the limit of 4" in cli.error("evaluate", split(frame, tmp_path / "parts"))


def test_too_many_rows_in_parquet_are_refused_before_any_is_read(frame, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOTAL_ROWS", N_ROWS - 1)
    monkeypatch.setattr("belated.io.parts.open_table", None)
    assert "the limit of 1,499 rows" in cli.error("evaluate", split(frame, tmp_path / "parts", suffix=".parquet"))


def test_ids_whose_hashes_collide_are_told_apart(frame, tmp_path, outputs, monkeypatch):
    items = split(frame.drop(columns="event_time"), tmp_path / "parts", suffix=".parquet")
    events = save(frame[["id", "event_time"]].dropna(), tmp_path / "events.csv")
    monkeypatch.setattr("belated.data.ids.hash", lambda id: int(id[5:]) // 3, raising=False)
    assert outputs(items, "--events", events) == outputs(save(frame, tmp_path / "one.csv"))
