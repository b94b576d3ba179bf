import json
import re
from urllib.parse import unquote_to_bytes

import pytest
from repos import code, import_long_history
from tools import sarif_faults

from belated.git.shown.annotations import github_commands, sarif
from belated.report.terminal import printable

CULPRIT = {"id": "b" * 40, "subject": "Add paging", "time": 1_600_000_000}
FIX = {"id": "a" * 40, "subject": "Fix a crash", "time": 1_700_000_000, "path": "app.py", "blamed": [CULPRIT]}
ODD_TEXTS = [
    "50%0A, a::b",
    "one\n::error::two\r",
    "##[error]three",
    "\x1b[2J\u202e\u2028",
    "caf\udce9",
    " 空 格 ",
    "c:/a#b?c",
    r"{0} \[here](there)",
]


def line(number, path="app.py", text="call()"):
    return {"path": path, "line": number, "text": text}


def entry(**fields):
    return {
        "id": "c" * 40,
        "subject": "Change it",
        "basis": "model",
        "percentile": 50.0,
        "score": 0.1,
        "chance": 0.1,
        "reasons": ["It adds 40 lines."],
        "files": ["app.py"],
        "lines": [line(7)],
        "unassessed": [],
        "evidence": [FIX],
    } | fields


def document(**fields):
    return {"commits": [entry(**fields)], "trust": "Earlier scores did well."}


def odd_document(text):
    fix = FIX | {"subject": text, "path": text, "blamed": [CULPRIT | {"subject": text}]}
    unassessed = [{"path": text, "why": text}]
    return document(lines=[line(7, text, text)], reasons=[text], evidence=[fix], unassessed=unassessed)


def unassessed_document(count):
    files = [{"path": f"{number}.lock", "why": "dependencies"} for number in range(count)]
    return document(basis="not assessed", percentile=None, lines=[], files=[], reasons=[], unassessed=files)


def parse(command):
    """The level, properties and message of a command, as GitHub's runner reads them."""

    def unescape(text, codes):
        return re.sub(f"%({codes})", lambda match: chr(int(match[1], 16)), text)

    _, header, data = command.split("::", 2)
    level, pairs = header.split(" ", 1)
    properties = dict(pair.split("=", 1) for pair in pairs.strip().split(","))
    properties = {name: unescape(value, "0D|0A|3A|2C|25") for name, value in properties.items()}
    return {"level": level, "message": unescape(data, "0D|0A|25"), **properties}


def commands(document, fail_above=None):
    return [parse(command) for command in github_commands(document, fail_above)]


def results(document, fail_above=None):
    return sarif(document, fail_above)["runs"][0]["results"]


def place(result):
    location = result["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def test_a_line_is_annotated_with_the_fixes_to_its_own_file():
    given = document(evidence=[FIX | {"path": "other.py", "subject": "Fix another"}, FIX])
    message = (
        "Line to read, 1 of 1: call()\n"
        "This change is at percentile 50.\n"
        'Earlier fix to this file: aaaaaaaaaa "Fix a crash" (2023-11-14), '
        'which blamed bbbbbbbbbb "Add paging" (2020-09-13).'
    )
    headline, annotation = commands(given)
    assert headline["message"] == "This change is at percentile 50.\nIt adds 40 lines.\nEarlier scores did well."
    assert (annotation["file"], annotation["line"], annotation["message"]) == ("app.py", "7", message)
    assert [(place(each), each["message"]["text"]) for each in results(given)] == [(("app.py", 7), message)]


@pytest.mark.parametrize(
    ("percentile", "fail_above", "command_level", "sarif_level"),
    [
        (90, None, "notice", "note"),
        (90.1, None, "warning", "warning"),
        (98, 98, "warning", "warning"),
        (98.1, 98, "error", "error"),
        (1, 0, "error", "error"),
    ],
)
def test_the_level_follows_the_percentile_and_the_gate(percentile, fail_above, command_level, sarif_level):
    given = document(percentile=percentile)
    assert {each["level"] for each in commands(given, fail_above)} == {command_level}
    assert {each["level"] for each in results(given, fail_above)} == {sarif_level}


def test_the_whole_change_is_annotated_and_not_its_commits():
    given = document() | {"change": entry(lines=[line(70)])}
    assert [place(each) for each in results(given)] == [("app.py", 70)]


def test_lines_keep_their_order_and_neighbours_are_left_out():
    given = document(lines=[line(50), line(53), line(50, "other.py"), line(46), line(48)])
    assert [place(each) for each in results(given)] == [("app.py", 50), ("other.py", 50), ("app.py", 46)]


def test_a_huge_change_keeps_within_githubs_limits():
    long = "x" * 10_000
    given = document(
        percentile=99,
        lines=[line(number, text=long) for number in range(1, 5000)],
        reasons=[long] * 50,
        evidence=[FIX | {"subject": long, "blamed": [CULPRIT | {"subject": long}] * 50}] * 50,
        unassessed=[{"path": f"{number}.lock", "why": long} for number in range(2000)],
    )
    shown = commands(given)
    assert len(shown) == 10
    assert max(len(each["message"]) for each in shown) < 4096
    assert "2,000 files were not assessed." in shown[0]["message"]
    assert len(results(given)) == 1005


def test_what_was_not_assessed_never_looks_safe():
    given = unassessed_document(1)
    headline, annotation = commands(given, 98)
    assert (headline["level"], annotation["level"], annotation["file"]) == ("warning", "warning", "0.lock")
    assert "risk is unknown" in headline["message"]
    assert "dependencies" in annotation["message"]
    assert [(each["ruleId"], each["level"]) for each in results(given)] == [("not-assessed", "warning")]


def test_a_change_that_only_deletes_has_its_files_annotated():
    given = document(lines=[], percentile=99)
    assert [(place(each), each["level"]) for each in results(given, 98)] == [(("app.py", 1), "error")]
    assert "line" not in commands(given)[1]


def test_a_harmless_or_empty_change_marks_no_file():
    harmless = document(basis="no code", percentile=0, lines=[])
    empty = {"commits": [], "trust": ""}
    assert [each["title"] for each in commands(harmless)] == ["belated"]
    assert commands(empty) == results(empty) == results(harmless) == []


@pytest.mark.parametrize("text", ODD_TEXTS, ids=ascii)
def test_users_text_stays_text_in_commands(text):
    printed = github_commands(odd_document(text), None)
    assert len(printed) == 3
    assert [printable(command) for command in printed] == printed
    assert "##[" not in "".join(printed)
    annotation = parse(printed[1])
    assert annotation.get("file", text) == text
    assert printable(text.strip()).replace("##[", "## [") in annotation["message"]


def test_a_path_is_escaped_or_else_named_in_the_message():
    escaped = github_commands(document(lines=[line(7, "a,b:c%\n.py")]), None)[1]
    assert escaped.startswith("::notice file=a%2Cb%3Ac%25%0A.py,line=7,")
    unfit = commands(document(lines=[line(7, "a\tb\x1b.py")]))[1]
    assert "file" not in unfit
    assert unfit["message"].startswith("a b\\x1b.py:7\n")


@pytest.mark.parametrize("text", ODD_TEXTS, ids=ascii)
def test_a_path_becomes_a_relative_uri(text):
    uri, _ = place(results(odd_document(text))[0])
    assert re.fullmatch(r"([\w/.~-]|%[0-9A-F]{2})+", uri, re.ASCII)
    assert unquote_to_bytes(uri) == text.encode(errors="surrogateescape")


def test_users_text_makes_no_placeholder_or_link_in_sarif():
    (result,) = results(document(lines=[line(7, text=r"{0} [a](1) \[b](2)")]))
    assert r"{{0}} \[a\](1) \\\[b\](2)" in result["message"]["text"]


def test_the_sarif_is_valid():
    documents = [document(), document(lines=[]), unassessed_document(3), {"commits": [], "trust": ""}]
    for given in [*documents, *map(odd_document, ODD_TEXTS)]:
        for fail_above in (None, 10):
            assert sarif_faults(json.loads(json.dumps(sarif(given, fail_above), ensure_ascii=False).encode())) == []
    broken = sarif(document(), None)
    broken["runs"][0]["results"][0]["level"] = "notice"
    assert sarif_faults(broken) != []


def test_the_command_line_prints_both_formats(cli, repo):
    import_long_history(repo, 40)
    repo.commit("Add much", {"src/new, file.py": code(*(f"call{number}" for number in range(200)))})
    score = ["git", "score", "--repo", repo.path, "--fail-above", 50, "--format"]
    printed = cli(*score, "github", exit_code=3).stdout.splitlines()
    assert {(each["level"], each["file"]) for each in map(parse, printed[1:])} == {("error", "src/new, file.py")}
    log = json.loads(cli(*score, "sarif", exit_code=3).stdout)
    assert place(log["runs"][0]["results"][0])[0] == "src/new%2C%20file.py"
    assert sarif_faults(log) == []
