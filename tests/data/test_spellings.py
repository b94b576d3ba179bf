"""Generated streams and tables, in random spellings and every format, give the clean scores or a named refusal."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from random import Random

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import belated
from belated.io.packing import zstd

MODEL = belated.Hindsight(max_examples=256)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
GAPS = ["", "NA", "NULL", "None", r"\N", "#N/A", ".", "nan", "-"]


def clean_columns(seed):
    """Times are whole minutes, so that every spelling can hold them."""
    X, time, event_time = belated.generate(160, n_features=8, event_rate=0.3, gap="9h", median_delay="3d", seed=seed)
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return [None if random.random() < 0.15 else value for value in values]

    return {
        "time": [EPOCH + timedelta(minutes=each // 60) for each in time],
        "event_time": [EPOCH + timedelta(minutes=each // 60 + 1) if each > 0 else None for each in event_time],
        "amount": with_gaps((X[:, 0] * 900).round(2).tolist()),
        "visits": with_gaps((X[:, 1] * 2 + 9).round().astype(int).tolist()),
        "member": [True, False, *with_gaps((X[2:, 2] > 0).tolist())],
        "city": with_gaps(np.array(["Köln", "São Paulo", "Oslo"])[np.digitize(X[:, 3], [0.8, 1.3])].tolist()),
    }


def pattern(form, hours=0):
    return lambda moment: moment.astimezone(timezone(timedelta(hours=hours))).strftime(form)


TIMES = [
    *map(pattern, ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"]),
    *map(pattern, ["%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%d%b%Y:%H:%M:%S", "%a, %d %B %Y %H:%M GMT", "%Y/%m/%d %H:%M"]),
    pattern("%Y-%m-%d %H:%M:%S.000%z", 5.5),
    pattern("%b %d, %Y %H:%M EDT", -4),
    lambda moment: str(int(moment.timestamp())),
    lambda moment: str(int(moment.timestamp()) * 1_000),
]
NUMBERS = [
    *(repr, "{:,.2f}".format, "${:,.2f}".format, "{:.2f} €".format, "{:.6e}".format),
    lambda number: f"{number:.2f}".replace(".", ","),
    lambda number: f"{number:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda number: f"{number:,.2f}".translate(str.maketrans(",.", "\u00a0,")),
]


def spelt(columns, random):
    """Each column as text, in a spelling of its own."""
    yes_no = random.choice([("yes", "no"), ("Y", "N"), ("TRUE", "FALSE"), ("1", "0"), ("t", "f")])
    time = random.choice(TIMES)
    spell = {
        "time": time,
        "event_time": random.choice([time, TIMES[0]]),
        "amount": random.choice(NUMBERS),
        "visits": random.choice([str, "{:.1f}".format]),
        "member": lambda is_member: yes_no[not is_member],
        "city": lambda city: random.choice([str, str.upper, " {} ".format])(city).replace(" P", "\u00a0P"),
        "left": lambda has_left: yes_no[not has_left],
    }
    gaps = {name: random.choice(GAPS + ["-1", "0", "9999-12-31"] * (name == "event_time")) for name in columns}
    return {
        name: [gaps[name] if cell is None else spell[name](cell) for cell in cells] for name, cells in columns.items()
    }


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_delimited(columns, random):
    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = random.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=random.choice(",;\t|"), quoting=quoting, lineterminator=ending)
    writer.writerows([["Export of 31 January"], []] * random.randrange(2))
    writer.writerow(map(random.choice([str, str.upper, lambda name: name.replace("_", " ").title()]), columns))
    writer.writerows(zip(*columns.values(), strict=True))
    writer.writerows([[""] * len(columns)] * random.randrange(3))
    return text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def as_json(columns, random):
    rows = rows_of(columns)
    lines = "\n".join(json.dumps(row, default=str) for row in rows)
    return random.choice([lines, json.dumps(rows, default=str, indent=1)]).encode()


def as_parquet(columns, random):
    pl.DataFrame(columns).write_parquet(output := io.BytesIO())
    return output.getvalue()


def as_xlsx(columns, random):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [["Export"], [], list(columns), *zip(*columns.values(), strict=True)]:
        sheet.append([cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell for cell in row])
    book.save(output := io.BytesIO())
    return output.getvalue()


def as_arff(columns, random):
    header = "".join(f"@attribute {name} {'string' if name == 'city' else 'numeric'}\n" for name in columns)
    separator = random.choice([",", ", ", "\t"])
    rows = (separator.join(f"'{cell}'" if cell else "?" for cell in row.values()) + "\n" for row in rows_of(columns))
    return f"@relation export\n{header}@data\n{''.join(rows)}".replace("\\", "\\\\").encode()


def zipped(data):
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.writestr("export", data)
    return output.getvalue()


def as_file(columns, random, seed):
    writer = [as_delimited, as_json, as_delimited, as_parquet, as_delimited, as_xlsx, as_delimited, as_arff][seed % 8]
    texts = spelt(columns, random)
    if writer in (as_json, as_parquet, as_xlsx):  # these can hold types too
        texts = {name: random.choice([columns[name], texts[name]]) for name in columns}
    pack = random.choice([bytes, bytes, gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped])
    return pack(writer(texts, random))


def features(columns):
    return {name: cells for name, cells in columns.items() if name not in ("time", "event_time", "left")}


def clean_frame(columns):
    """Of plain floats and words, so that nothing is left to read."""
    return pd.DataFrame(features(columns)).astype({"amount": float, "visits": float, "member": float})


def clean_scores(columns):
    times = ([each.timestamp() if each else np.nan for each in columns[name]] for name in ("time", "event_time"))
    return belated.replay(MODEL, clean_frame(columns), *map(np.array, times)).score.tolist()


@pytest.mark.parametrize("seed", range(64))
def test_a_stream_file_gives_the_clean_scores(cli, write, tmp_path, seed):
    columns = clean_columns(seed)
    path = write(as_file(columns, Random(seed), seed))
    cli("evaluate", path, "--wait", "15d", "--set", "max_examples=256", "--predictions", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", converters={"score": float}).score.tolist() == clean_scores(columns)


@pytest.mark.parametrize("seed", range(24))
def test_a_frame_gives_the_clean_scores(seed):
    random = Random(seed)
    clean = clean_columns(seed)
    texts = spelt(clean, random)
    frame = random.choice([pd.DataFrame, pl.DataFrame])({name: random.choice([clean, texts])[name] for name in clean})
    scores = belated.replay(MODEL, frame[list(features(clean))], frame["time"], frame["event_time"]).score
    assert scores.tolist() == clean_scores(clean)


@pytest.mark.parametrize("seed", range(24))
def test_dicts_give_the_clean_scores_or_name_what_one_item_cannot_show(seed):
    clean = clean_columns(seed)
    texts = spelt(clean, Random(seed))

    def scores(**options):
        live = belated.Monitor(MODEL, **options)
        for row, item in enumerate(rows_of(texts)):
            yield live.observe(row, features(item), item["time"]).score
            if clean["event_time"][row]:
                live.report(row, item["event_time"])

    try:
        found = list(scores())
    except belated.InputError as error:
        assert "date_order=" in str(error)  # noqa: PT017
        found = list(scores(date_order="mdy" if texts["time"][0].endswith("M") else "dmy"))
    assert found == clean_scores(clean)


@pytest.mark.parametrize("seed", range(16))
def test_a_table_gives_the_clean_scores_from_any_file_and_any_frame(cli, write, tmp_path, seed):
    random = Random(seed)
    stream = clean_columns(seed)
    columns = features(stream) | {"left": [each is not None for each in stream["event_time"]]}
    X = clean_frame(columns)
    expected = belated.IMLEnsemble(n_metrics=2).fit(X, columns["left"]).predict_proba(X)[:, 1]
    path = write(as_file(columns, random, seed))
    cli("table", "fit", path, "--target", "left", "--set", "n_metrics=2", "--out", tmp_path / "model")
    rows = cli.json("table", "predict", tmp_path / "model", path)["rows"]
    assert [row["score"] for row in rows] == expected.tolist()
    frame = pd.DataFrame(features(spelt(columns, random)))
    assert (belated.IMLEnsemble(n_metrics=2).fit(frame, columns["left"]).predict_proba(frame)[:, 1] == expected).all()
