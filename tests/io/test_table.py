import bz2
import gzip
import io
import json
import lzma
import unicodedata
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from reading import Table

from belated import InputError
from belated.data.words import category_code
from belated.io import limits
from belated.io.output import save_csv
from belated.io.packing import zstd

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


def as_zip(files):
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return output.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "zip": as_zip({"export/data.csv": CLEAN, "README.txt": "Payments", "__MACOSX/._data.csv": "?"}),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "a title with the names in it": "Each id with its time, amount and city\n" + CLEAN,
    "a rule below the header": CLEAN.replace("\n", "\n--,----,------,----,----\n", 1),
    "a total and a remark": CLEAN + "Total,,1200.5,,1\n\n(2 rows affected)\n",
    "a separator after each row": CLEAN.replace("1\n", "1,\n").replace("0\n", "0,\n"),
    "quotes after spaces": "".join(", ".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "a euro in UTF-8": CLEAN.replace("1200.5", "€1200.50"),
    "a currency's code": CLEAN.replace("1200.5", "1200.5 EUR"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "t and f": CLEAN.replace(",1\n", ",t\n").replace(",0\n", ",f\n"),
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
    "JSON by columns": pd.DataFrame(ROWS).to_json(date_format="iso"),
    "JSON in a code fence": f"```json\n{json.dumps(ROWS, default=str)}\n```\n",
    "JSON split": pd.DataFrame(ROWS).to_json(orient="split", date_format="iso"),
    "JSON in an answer": json.dumps({"count": 2, "results": ROWS}, default=str, indent=2),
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
    assert table.text("id") == ["007", "12345678901234567890"]
    assert table.times("time").tolist() == [JANUARY_31, JANUARY_31 + 86_400]
    features = table.features(table.names[2:])
    assert features.spec.is_text == (False, True, False)
    expected = [[1200.5, category_code("köln"), 1], [np.nan, category_code("orléans"), 0]]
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
    monkeypatch.setattr(limits, limit, 200)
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
        ("20240131133000", 48_600),
        ("202401311330", 48_600),
        ("20240131T133000Z", 48_600),
        ("2024-01-31 14:30 BST", 48_600),
        ("2024-01-31 09:30:00 EDT", 48_600),
        ("31.01.2024 15:30 CEST", 48_600),
        ("2024-01-31 14:30:00 Europe/Paris", 48_600),
        ("2024-01-31 13:30:00.000000000 +0000 UTC", 48_600),
        ("Wed Jan 31 08:30:00 EST 2024", 48_600),
        ("Wed Jan 31 2024 14:30:00 GMT+0100 (Central European Standard Time)", 48_600),
        ("31JAN2024:13:30:00", 48_600),
        ("31JAN24:13:30:00", 48_600),
        ("31/Jan/2024:08:30:00 -0500", 48_600),
        ("31-JAN-24 01.30.00.000000 PM", 48_600),
        ("2024-01-31-13.30.00", 48_600),
        ("2024年1月31日 13:30", 48_600),
        ("Jan 2024", -30 * 86_400),
        ("2024-01", -30 * 86_400),
        ("1706659200000000000", 0),
        ("Wed, 31 Jan 2024 14:30:00 +0100", 48_600),
    ],
)
def test_spellings_of_a_time(write, cell, seconds):
    assert Table(write(f'time,x\n"{cell}",1\n')).times("time")[0] == JANUARY_31 + seconds


def test_one_column_settles_the_date_order_of_another(write):
    assert Table(write("time,event_time\n01/02/2024,13/02/2024\n")).times("time")[0] == JANUARY_31 + 86_400
    with pytest.raises(InputError, match=r"Line 2 .*'01/02/2024'.*--date-order"):
        Table(write("time,event_time\n01/02/2024,03/02/2024\n")).times("time")
    assert Table(write("time,x\n01/02/2024,1\n"), date_order="mdy").times("time")[0] == JANUARY_31 - 29 * 86_400


def test_an_open_decimal_mark_is_asked_for(write):
    path = write('x,y\n"1,234",1\n')
    with pytest.raises(InputError, match=r"'x' holds '1,234'.*--decimal"):
        Table(path).numbers("x")
    assert [Table(path, decimal=mark).numbers("x")[0] for mark in ("point", "comma")] == [1234, 1.234]


def test_dollars_have_no_decimal_comma(write):
    assert Table(write('x,y\n"$67,349",1\n')).numbers("x")[0] == 67_349


def test_an_accountants_negatives(write):
    assert Table(write("x,y\n(1.5),1\n2.5-,1\n$(3),1\n")).numbers("x").tolist() == [-1.5, -2.5, -3]


def test_a_late_fraction_is_not_rounded(write):
    assert Table(write("x,y\n" + "1,1\n" * 30_000 + "1.5,1\n")).numbers("x")[-1] == 1.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"PAR1 and no more", "not a whole Parquet"),
        (b"PK\3\4 and no more", "no whole zip or xlsx"),
        (b"\x1f\x8b and no more", "not a whole gzip"),
        ('{"a": 1}\n{"a": \n', "not JSON Lines"),
        (b"\x00\x01\x02\xff" * 50, "not text"),
        ("a,b\n1,2\n\n3\n4,5\n", "Line 4 has 1 cell, and the header has 2"),
        ("a,b\n" + "1,2\n" * 500 + "1,2,3\n", "Line 502 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 cells"),
        ('a,b\n1,2\n3,"4\n5,6\n', "quote"),
        ("a,b\n" + "1,2\n" * 20 + "a,b\n1,2\n", "Line 22 .* holds 'a'"),
        ("a,b\n" + "1,2\n" * 20 + "\n1,two\n", r"Line 23 \(row 20\), column 'b' holds 'two'.*--text 'b'"),
        ("a,b\n" + "1,x\n" * 20 + f"1,{'x' * 200_000}\ntwo,x\n", r"Line 23 \(row 21\), column 'a' holds 'two'"),
        ("a,b\n" + "1,x\n" * 300 + f"1,{'x' * 2_100_000}\n", "Line 302 .* limit of 2 MB"),
        (as_parquet(pl.DataFrame({"a": [[1], [2, 3]]})), r"Row 0, column 'a' holds '\[1\]'.*--ignore 'a'"),
        ('{"a": 1, "b": {"c": 2}}\n', "column 'b' .* not a single value"),
        (as_xlsx(["a", "b"], [1, 2], [2, "=A3*2"]), r"Line 3 \(row 1\), column 'b' holds '=A3\*2'.* no stored value"),
        (as_zip({"a.csv": CLEAN, "b.csv": CLEAN}), "a.csv, b.csv. Name one with --sheet"),
        (lzma.compress(CLEAN.encode())[:-9], "not a whole xz"),
        (zstd.compress(CLEAN.encode())[:-9], "not a whole zstd"),
        ("a,b\n1,-inf\n", "column 'b' holds '-inf', which is infinite"),
    ],
    ids=lambda value: str(value)[:30],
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


@pytest.mark.parametrize(("late", "value"), [("0008", 8), ("NA", np.nan), (" 1e3 ", 1_000), ("None", np.nan)])
def test_plain_numbers_keep_their_text_and_allow_a_late_exception(write, late, value):
    table = Table(write("id,x\n" + "007,1\n\n" * 300 + f"{late},2\n"))
    assert table.text("id") == ["007"] * 300 + [late.strip()]
    np.testing.assert_array_equal(table.numbers("id")[-2:], [7, value])


@pytest.mark.parametrize("cell", ["2024-01-31 09:30 IST", "2024-01-31 09:30 CST"])
def test_a_zone_that_several_lands_use_is_named(write, cell):
    with pytest.raises(InputError, match=r"Line 2 .* whose zone could be .* offset"):
        Table(write(f"time,x\n{cell},1\n")).times("time")


@pytest.mark.parametrize(
    ("zone", "change"),
    [("Europe/Paris", "2024-03-31 01:00"), ("Australia/Adelaide", "2024-10-05 16:30")],
)
def test_a_named_zone_changes_its_clocks_within_a_day(write, zone, change):
    moments = pd.Timestamp(change, tz="UTC") + pd.to_timedelta([-600, -1, 0, 1, 600], "min")
    rows = "".join(f"{moment:%Y-%m-%d %H:%M:%S} {zone},1\n" for moment in moments.tz_convert(zone))
    times = Table(write(f"time,x\n{rows}")).times("time")
    assert times.tolist() == [moment.timestamp() for moment in moments]


def test_central_summer_time_settles_central_winter_time(write):
    times = Table(write("time,x\n2024-01-31 00:00 CST,1\n2024-01-31 00:00 CDT,1\n")).times("time")
    assert (times - JANUARY_31).tolist() == [6 * 3_600, 5 * 3_600]


@pytest.mark.parametrize("cell", ["2023-02-29", "2024-13-01", "2024-01-31 25:00", "31 Foo 2024", "20240230", "12:30"])
def test_what_no_calendar_has_is_no_time(write, cell):
    with pytest.raises(InputError, match=r"row 20.* not a time"):
        Table(write("time,x\n" + "".join(f"202401{day + 1:02},1\n" for day in range(20)) + f"{cell},1\n")).times("time")


def test_short_years_first_are_told_by_their_span(write):
    times = Table(write("time,x\n" + "".join(f"24-01-{day:02},1\n" for day in range(31, 0, -1)))).times("time")
    assert (times == JANUARY_31 - np.arange(31) * 86_400).all()


def test_a_typed_number_stays_whatever_the_decimal_mark(write):
    for content in (as_xlsx(["a", "b"], [1.234, "1.234"]), '{"a": 1.234, "b": "1.234"}\n'):
        table = Table(write(content), decimal="comma")
        assert [table.numbers("a")[0], table.numbers("b")[0]] == [1.234, 1234]


def test_the_sheet_is_the_visible_one_with_the_wanted_columns(write):
    book = openpyxl.Workbook()
    sheets = {
        "Old": [["x", "left"], [0, 0]],
        "Dictionary": [["column", "meaning"], ["left", "whether they left"], ["x", "months"]],
        "Data": [["x", "left"], [1, 1], [2, 0], [3, 1]],
    }
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.save(output := io.BytesIO())
    path = write(output.getvalue())
    assert Table(path).names == ["column", "meaning"]
    assert Table(path, wanted=["left"]).numbers("x").tolist() == [1, 2, 3]
    assert Table(path, sheet="old").numbers("x").tolist() == [0]
    with pytest.raises(InputError, match="--sheet one of: Old, Dictionary, Data"):
        Table(path, sheet="New")


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_spread_out(write):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(output := io.BytesIO())
    with pytest.raises(InputError, match="limit"):
        Table(write(output.getvalue()))


ARFF = """% As Weka's manual has it
@RELATION r
@attribute\t'the day'\tDATE "dd/MM/yyyy 'at' HH:mm" % no order to guess
@attribute amount numeric
@attribute city {'New York', "O'Fallon", '50% off'}
@data
'01/02/2024 at 10:00', 1.5,  'New York' % a comment, with a comma
'02/02/2024 at 10:00'\t?\t'O\\'Fallon'
% between rows
"03/02/2024 at 10:00",3,'50% off', {2}
{0 '04/02/2024 at 10:00'}
"""


def test_arff_is_read_as_wekas_manual_says(write):
    table = Table(write(ARFF))
    assert (table.times("the day") == JANUARY_31 + np.arange(1, 5) * 86_400 + 36_000).all()
    np.testing.assert_array_equal(table.numbers("amount"), [1.5, np.nan, 3, 0])
    assert table.text("city") == ["New York", "O'Fallon", "50% off", "New York"]


@pytest.mark.parametrize(
    ("content", "options", "names", "n_rows"),
    [
        ("19,gold,0\n39,b,0\n15,a,1\n", {}, ["column1", "column2", "column3"], 3),
        ("?,gold,0\n39,b,0\n15,a,1\n", {}, ["column1", "column2", "column3"], 3),
        ("red,big\nred,small\nblue,big\n", {}, ["column1", "column2"], 3),
        ("colour,size\nred,small\nblue,big\n", {}, ["colour", "size"], 2),
        ("land,2019,2020,2021\nSpain,1,2,3\nPeru,4,5,6\n", {}, ["land", "2019", "2020", "2021"], 2),
        ("10,20\n1,2\n", {"header": True}, ["10", "20"], 1),
        ("pink,huge\nred,small\n", {"header": False}, ["column1", "column2"], 2),
        ('"a","b"\n"1",5,6\n"2",7,8\n"3",9,9\n', {}, ["a", "b"], 3),
        ('18.0   8   307.0\t"chevy malibu"\n15.0   8   350.0\t"buick"\n', {}, [f"column{n}" for n in (1, 2, 3, 4)], 2),
        ("name,version,Name\napp,1,A\n", {}, ["name", "version", "Name.1"], 1),
    ],
)
def test_the_header_is_found_or_its_absence(write, content, options, names, n_rows):
    table = Table(write(content), **options)
    assert (table.names, table.n_rows) == (names, n_rows)


def test_many_rows_may_leave_off_their_last_empty_cells(write):
    np.testing.assert_array_equal(Table(write("a,b,c\n" + "1,2\n1,2,3\n" * 9)).numbers("c"), [np.nan, 3] * 9)


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_wide_file_with_gaps_is_read_in_good_time(write, form):
    frame = pd.DataFrame(np.arange(4_500.0).reshape(3, -1)).add_prefix("x")
    frame.iloc[1] = np.nan
    frame["id"] = 1
    text = frame.to_csv(index=False, na_rep="NA") if form == "csv" else frame.to_json(orient="records", lines=True)
    np.testing.assert_array_equal(Table(write(text)).features(list(frame)).values, frame)
