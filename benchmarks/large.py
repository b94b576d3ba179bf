"""`evaluate` on a folder of parts: its peak memory, and its cost per row beside that of a million rows."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
from common import cost, report

import belated

BELATED = [sys.executable, "-m", "belated"]
PART_ROWS = 500_000
YEAR = 365 * 86_400
START = 1_577_836_800


def write_part(path, number, n_parts, options):
    """Twelve features, an id and two times. In a shuffled history, every part has rows from all of its years."""
    random = np.random.default_rng(number)
    X, time, event_time = belated.generate(PART_ROWS, event_rate=0.05, seed=number)
    share = random.random(PART_ROWS)
    share = share if options.shuffled else (number + np.sort(share)) / n_parts
    arrival = (START + share * options.years * YEAR).round()
    ending = np.nan_to_num(arrival + event_time - time, nan=np.inf).round()
    columns = {"number": number * PART_ROWS + np.arange(PART_ROWS), "arrival": arrival, "ending": ending}
    columns |= {f"x{place}": np.ascontiguousarray(column) for place, column in enumerate(X.T)}
    features = [f"x{place}" for place in range(X.shape[1])]
    if options.text:
        features[-2:] = ["'shop ' || (hash(x10) % 50000) AS shop", "'land ' || (hash(x11) % 40) AS land"]
    database = duckdb.connect(config={"threads": 1})
    database.register("columns", columns)
    database.execute(
        "COPY (SELECT 'item-' || number AS id, make_timestamp(arrival::BIGINT * 1000000) AS time, "
        f"CASE WHEN ending < {START + options.years * YEAR} THEN make_timestamp(ending::BIGINT * 1000000) END "
        f"AS event_time, {', '.join(features)} FROM columns) TO '{path}'"
    )


def measure(n_rows, options):
    """CPU seconds, wall seconds and peak MB of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        parts = Path(folder, "parts")
        parts.mkdir()
        n_parts = n_rows // PART_ROWS
        for number in range(n_parts):
            write_part(parts / f"part-{number}.{options.format}", number, n_parts, options)
        outputs = ["--predictions", str(Path(folder, "scores.csv"))] if options.predictions else []
        return cost(*BELATED, "evaluate", str(parts), "--threads", "1", "--json", *outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=20)
    parser.add_argument("--years", type=float, default=3, help="the span of either history")
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--shuffled", action="store_true", help="put the rows in no order")
    parser.add_argument("--text", action="store_true", help="make two of the features categories")
    parser.add_argument("--predictions", action="store_true", help="write the scores too")
    options = parser.parse_args()
    measure(PART_ROWS, options)  # compile first
    rows = []
    per_row = []
    for n_rows in (1_000_000, options.millions * 1_000_000):
        cpu, wall, peak = measure(n_rows, options)
        per_row.append(cpu / n_rows)
        rows.append((f"{n_rows:,}", f"{cpu:.1f}", f"{wall:.1f}", f"{per_row[-1] / per_row[0]:.2f}", f"{peak:.0f}"))
    report(["rows", "CPU seconds", "wall seconds", "cost per row, to a million's", "peak MiB"], rows)


if __name__ == "__main__":
    main()
