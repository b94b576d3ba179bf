import hashlib
import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from saved import make

from belated import InputError, Monitor
from belated.tabular.saving import load_model

STATES, MODELS = (sorted(make.HERE.glob(pattern)) for pattern in ("[!f]*.state", "[!f]*.model"))


def assert_carries_on(scores, released, is_hindsight):
    """The paper's models score as the release did. Hindsight has since gained histories, so it need only stay close."""
    if is_hindsight:
        assert np.mean(np.abs(np.subtract(scores, released))) < 0.05
        assert np.corrcoef(scores, released)[0, 1] > 0.98
    else:
        np.testing.assert_allclose(scores, released, rtol=1e-6)


def expected(path):
    return json.loads(path.with_name(f"{path.name}.json").read_text())


@pytest.mark.parametrize("path", STATES, ids=lambda path: path.name)
def test_a_released_state_opens_whole_and_carries_on(path):
    monitor = Monitor.load(path)
    assert monitor.counts().items() >= expected(path)["counts"].items()
    assert_carries_on(make.later_scores(monitor), expected(path)["scores"], "hindsight" in path.name)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_released_table_model_opens_and_scores_as_it_did(path):
    scores = load_model(path).predict_proba(make.X[20:40])[:, 1]
    np.testing.assert_allclose(scores, expected(path)["scores"], atol=1e-3)


@pytest.mark.parametrize("path", sorted(make.HERE.glob("files-*.state")), ids=lambda path: path.name)
def test_a_released_state_reads_files_as_it_did_and_saves_in_todays_format(path, tmp_path):
    Monitor.load(path).save(tmp_path / "state")
    scores = make.later_file_scores("score", path)
    assert make.later_file_scores("score", tmp_path / "state") == scores
    released = expected(path)["scores"]
    n_known = 10
    assert scores[:n_known] == released[:n_known]
    assert_carries_on(scores, released, is_hindsight=True)


def test_a_released_state_matches_codes_and_ids_without_their_zero_fraction():
    monitor = Monitor.load(make.HERE / "files-1.state")
    scores = [monitor.score({"shop": shop}).score for shop in ("1.0", "1", 1, "9")]
    assert scores[0] == scores[1] == scores[2] != scores[3]
    assert monitor.status(7) == monitor.status("7.0") != "unknown"


@pytest.mark.parametrize("path", sorted(make.HERE.glob("files-*.model")), ids=lambda path: path.name)
def test_a_released_table_model_reads_files_as_it_did(path):
    np.testing.assert_allclose(make.later_file_scores("table", "predict", path), expected(path)["scores"], atol=1e-3)


@pytest.mark.parametrize("path", STATES, ids=lambda path: path.name)
def test_any_cut_or_flipped_bit_is_refused(path, write):
    whole = path.read_bytes()
    for place in [0, len(whole) - 1, *np.random.default_rng(0).integers(0, len(whole), 60)]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]):
            with pytest.raises(InputError, match="cut short or altered"):
                Monitor.load(write(damaged))


def forged(source, name, change, method=None):
    """A file with one member changed and a checksum to match."""
    output = io.BytesIO()
    with zipfile.ZipFile(make.HERE / source) as old, zipfile.ZipFile(output, "w") as new:
        new.comment = bytes(64)
        for member in old.infolist():
            is_target = member.filename == name
            content = change(old.read(member)) if is_target else old.read(member)
            new.writestr(member.filename, content, method if is_target and method else member.compress_type)
    body = output.getvalue()[:-64]
    return body + hashlib.sha256(body).hexdigest().encode()


def in_header(**changes):
    return lambda content: json.dumps(json.loads(content) | changes)


def as_npy(array):
    np.save(output := io.BytesIO(), array)
    return output.getvalue()


def with_field(field, value):
    def change(content):
        array = np.load(io.BytesIO(content))
        array[field] = value
        return as_npy(array)

    return change


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file's code ran",)


def test_the_forger_can_make_a_sound_file(write):
    assert Monitor.load(write(forged("odasc-1.state", "belated.json", in_header()))).counts()["items"] == 300


@pytest.mark.parametrize(
    "forgery",
    [
        ("odasc-1.state", "learner/nodes.npy", with_field("left", 1)),
        ("odasc-1.state", "learner/nodes.npy", with_field("slot", 10**6)),
        ("odasc-1.state", "learner/totals.npy", with_field("end", 10**6)),
        ("odasc-1.state", "schedule.npy", with_field("items", 10**12)),
        ("odasc-1.state", "schedule.npy", with_field("queued_events", 10**9)),
        ("odasc-1.state", "features.npy", lambda _: as_npy(np.array([Trap()]))),
        (
            "odasc-1.state",
            "features.npy",
            lambda content: content.replace(b"(100, 3), }" + b" " * 9, b"(100000000000, 3), }"),
        ),
        ("odasc-1.state", "features.npy", lambda content: content + bytes(80_000_000), zipfile.ZIP_DEFLATED),
        ("odasc-1.state", "belated.json", in_header(model="eval")),
        ("odasc-1.state", "belated.json", in_header(settings={"n_trees": 1_000, "max_leaves": 100_000})),
        ("hindsight-1.state", "learner/trees.npy", with_field("feature", 99)),
        ("hindsight-1.state", "learner/learner.npy", with_field("in_inbox", -5)),
    ],
    ids=lambda forgery: forgery[1],
)
def test_a_forged_file_is_refused_without_running_or_growing(write, forgery):
    path = write(forged(*forgery))
    Monitor.load(make.HERE / forgery[0])
    tracemalloc.start()
    with pytest.raises(InputError, match="cut short or altered"):
        Monitor.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000


def test_foreign_and_newer_files_say_what_they_are(write):
    with pytest.raises(InputError, match="is not a belated stream state"):
        Monitor.load(write(pickle.dumps(Trap())))
    with pytest.raises(InputError, match="holds a table model, not a stream state"):
        Monitor.load(MODELS[0])
    with pytest.raises(InputError, match="format version 99, from a newer release"):
        Monitor.load(write(forged("odasc-1.state", "belated.json", in_header(version=99))))
