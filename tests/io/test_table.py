import gzip
import io
import json
from datetime import datetime

import numpy as np
import openpyxl
import polars as pl
import pytest

from belated import InputError
from belated.data.features import category_code
from belated.io import sources
from belated.io.output import save_csv
from belated.io.table import Table

CLEAN = "id,time,amount,city,paid\n007,2024-01-31,1200.5,Köln,1\n12345678901234567890,2024-02-01,,Orléans,0\n"
JANUARY_31 = 1_706_659_200

ROWS = [
    {"id": "007", "time": datetime(2024, 1, 31), "amount": 1200.5, "city": "Köln", "paid": True},
    {"id": "12345678901234567890", "time": datetime(2024, 2, 1), "amount": None, "city": "Orléans", "paid": False},
]


def as_parquet(frame):
    frame.write_parquet(output := io.BytesIO())
    return output.getvalue()


def as_xlsx(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(output := io.BytesIO())
    return output.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": as_parquet(pl.DataFrame(ROWS)),
    "Parquet with a zone": as_parquet(
        pl.DataFrame(ROWS).with_columns(pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    ),
    "JSON Lines": "\n\n".join(json.dumps(row, default=str) for row in ROWS),
    "JSON Lines with a key left out and a huge number": (
        '{"id": "007", "time": 1706659200000, "amount": 1200.5, "city": "Köln", "paid": true}\n'
        '{"paid": 0, "id": 12345678901234567890, "time": "2024-02-01", "city": "Orléans"}\n'
    ),
    "a JSON array": json.dumps(ROWS, default=str, indent=2),
    "xlsx": as_xlsx(["Payments"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "grouped digits": CLEAN.replace("1200.5", '"$1,200.50"'),
    "spaces after commas": CLEAN.replace(",", ", "),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Payments, January\n\n" + CLEAN,
    "padded title": "Payments,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "header case": CLEAN.replace("id,time,amount", " ID ,Time,AMOUNT "),
    "pandas index": "".join(f"{n},{line}\n" for n, line in zip(["", 0, 1], CLEAN.splitlines(), strict=True)),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "yes and no": CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",N\n"),
    "true and false": CLEAN.replace(",1\n", ",True\n").replace(",0\n", ",FALSE\n"),
    "category case": CLEAN.replace("Köln", "KÖLN"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(write, content):
    table = Table(write(content))
    assert table.text(table.find("id")) == ["007", "12345678901234567890"]
    assert table.times(table.find("time"))[0].tolist() == [JANUARY_31, JANUARY_31 + 86_400]
    features = table.features(table.names[2:])
    assert features.spec.is_text == (False, True, False)
    expected = [[1200.5, category_code("Köln"), 1], [np.nan, category_code("Orléans"), 0]]
    np.testing.assert_array_equal(features.values, expected)


def test_standard_input(cli):
    text = "time,event_time,x\n" + "".join(f"{day},,{day}\n" for day in range(9))
    assert json.loads(cli("evaluate", "-", "--json", input=text).stdout)["items"] == 9


def test_a_path_is_no_pattern(write):
    write(CLEAN + CLEAN, "a.csv")
    assert [Table(write("x,y\n1,2\n", name)).n_rows for name in ("[a].csv", "it's.gz")] == [1, 1]


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_BYTES", CLEAN * 10),
        ("MAX_BYTES", gzip.compress(bytes(10_000))),
        ("MAX_COLUMNS", ",".join(f"c{n}" for n in range(201)) + "\n"),
        ("MAX_CELLS", "a,b\n" + "1,2\n" * 101),
        ("MAX_CELLS", as_parquet(pl.DataFrame({"a": range(201)}))),
    ],
    ids=["bytes", "unpacked bytes", "columns", "cells", "parquet cells"],
)
def test_a_file_past_a_limit_is_refused(write, monkeypatch, limit, content):
    monkeypatch.setattr(sources, limit, 200)
    with pytest.raises(InputError, match="limit"):
        Table(write(content))


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("1706659200", 0),
        ("1706659200500", 0.5),
        ("20240131", 0),
        ("45322.5625", 48_600),
        ("2024-01-31T13:30:00", 48_600),
        ("2024-01-31 13:30:00.25Z", 48_600.25),
        ("2024-01-31T15:30:00+02:00", 48_600),
        ("2024-01-31 15:30:00 +0200", 48_600),
        ("2024/01/31 13:30", 48_600),
        ("31.01.2024", 0),
        ("31/1/24 13:30", 48_600),
        ("1/31/2024 1:30 PM", 48_600),
        ("1/31/2024 12:30:00 AM", 1_800),
        ("31-Jan-24", 0),
        ("January 31st, 2024", 0),
        ("Wed, 31 Jan 2024 14:30:00 +0100", 48_600),
    ],
)
def test_spellings_of_a_time(write, cell, seconds):
    assert Table(write(f'time,x\n"{cell}",1\n')).times("time")[0][0] == JANUARY_31 + seconds


def test_one_column_settles_the_date_order_of_another(write):
    table = Table(write("time,event_time\n01/02/2024,13/02/2024\n"))
    assert table.times("time", "event_time")[0][0] == JANUARY_31 + 86_400
    with pytest.raises(InputError, match=r"Line 2 .*'01/02/2024'.*--date-order"):
        table.times("time")
    assert Table(write("time,x\n01/02/2024,1\n"), date_order="mdy").times("time")[0][0] == JANUARY_31 - 29 * 86_400


def test_an_open_decimal_mark_is_asked_for(write):
    path = write('x,y\n"1,234",1\n')
    with pytest.raises(InputError, match=r"'x', '1,234'.*--decimal"):
        Table(path).numbers("x")
    assert [Table(path, decimal=mark).numbers("x")[0] for mark in ".,"] == [1234, 1.234]


def test_an_accountants_negatives(write):
    assert Table(write("x,y\n(1.5),1\n2.5-,1\n$(3),1\n")).numbers("x").tolist() == [-1.5, -2.5, -3]


def test_a_late_fraction_is_not_rounded(write):
    assert Table(write("x,y\n" + "1,1\n" * 30_000 + "1.5,1\n")).numbers("x")[-1] == 1.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"PAR1 and no more", "not a whole Parquet"),
        (b"PK\3\4 and no more", "no whole xlsx"),
        (b"\x1f\x8b and no more", "not a whole gzip"),
        ('{"a": 1}\n{"a": \n', "not JSON Lines"),
        (b"\x00\x01\x02\xff" * 50, "not text"),
        ("a,b\n1,2\n\n3\n4,5\n", "Line 4 has 1 cell, and the header has 2"),
        ("a,b\n" + "1,2\n" * 500 + "1,2,3\n", "Line 502 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "quote"),
        ("a,b\n" + "1,2\n" * 20 + "a,b\n1,2\n", "Line 22 .* holds 'a'"),
        ("a,b,A\n1,2,3\n", "'A' is repeated"),
        ("a,b\n" + "1,2\n" * 20 + "\n1,two\n", r"Line 23 \(row 20\), column 'b' holds 'two'.*--text 'b'"),
        ("a,b\n1,-inf\n", "column 'b' holds '-inf', which is infinite"),
    ],
)
def test_a_bad_file_names_the_cause(write, content, message):
    def read():
        table = Table(write(content))
        table.features(table.names)

    with pytest.raises(InputError, match=message):
        read()


def test_written_text_cannot_run_and_comes_back_whole(tmp_path):
    cells = ["=1+1", "-5", "+cmd", "@x", "'=a", "it's", 'a,"b"\nc', "-1e5"]
    save_csv(path := tmp_path / "out.csv", {"=id": cells, "score": np.linspace(0, 1, 8) / 3})
    assert [line.split(",")[0] for line in path.read_text().splitlines()[:6]] == [
        *["'=id", "'=1+1", "-5", "'+cmd", "'@x", "''=a"]
    ]
    assert Table(path).text("=id") == cells
    assert (Table(path).numbers("score") == np.linspace(0, 1, 8) / 3).all()


@pytest.mark.parametrize(("late", "value"), [("0008", 8), ("NA", np.nan), (" 1e3 ", 1_000), ("yes", 1)])
def test_plain_numbers_keep_their_text_and_allow_a_late_exception(write, late, value):
    table = Table(write("id,x\n" + "007,1\n\n" * 300 + f"{late},2\n"))
    assert table.text("id") == ["007"] * 300 + [late.strip()]
    np.testing.assert_array_equal(table.numbers("id")[-2:], [7, value])
