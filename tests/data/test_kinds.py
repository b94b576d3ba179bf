"""What a column is taken to hold, which must not depend on whether it comes in a file or a frame."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import Table

from belated import InputError
from belated.data.columns import features_of
from belated.data.options import Options

AMOUNTS = [f"{row * 1.37:.2f}" for row in range(1, 101)]


@pytest.fixture(params=["file", "frame"])
def read(request, write):
    def read(cells, **options):
        frame = pd.DataFrame({"x": cells, "other": 2})
        if request.param == "file":
            features = Table(write(frame.to_csv(index=False)), header=True, **options).features(["x"])
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                _, features = features_of(frame, Options.from_python(**options))
        return features.spec.is_text[0], features.values[:, 0]

    return read


@pytest.mark.parametrize(
    "gap", ["None", "NULL", r"\N", "(null)", ".", ".a", "-", "—", "#N/A", "#DIV/0!", "#VALUE!", "n.a.", "unknown", " "]
)
@pytest.mark.parametrize("n_gaps", [1, 400])
def test_a_gap_is_a_gap_however_it_is_spelt(read, gap, n_gaps):
    is_text, values = read([gap] * n_gaps + AMOUNTS)
    assert not is_text
    np.testing.assert_array_equal(values, [np.nan] * n_gaps + list(map(float, AMOUNTS)))


@pytest.mark.parametrize("n_words", [1, 40, 400])
def test_a_measure_never_turns_to_text_for_an_unknown_word(read, n_words):
    cells = AMOUNTS + ["leer"] * n_words
    with pytest.raises(InputError, match=r"ow 100.*'leer', which is not a number"):
        read(cells)
    assert np.isnan(read(cells, missing=("LEER",))[1]).sum() == n_words
    assert read(cells, text=("x",))[0]


def test_a_number_can_be_named_as_a_gap_in_one_column(read):
    assert np.isnan(read(["-999.0", "5", "-999"], missing=("x=-999",))[1]).tolist() == [True, False, True]
    assert not np.isnan(read(["-999.0", "5"], missing=("other=-999",))[1]).any()


@pytest.mark.parametrize(
    ("cells", "n_categories"),
    [
        (["Yes", "No"] * 50 + ["No line"], 3),
        (["NO"] * 95 + ["SE"] * 5, 2),
        (["N"] * 10, 1),
        (["Y", "N", "T"], 3),
        (["18_25", "1_825"], 2),
        (["New York", "New\u00a0York", "new  york ", "Ｎｅｗ York"], 1),
        (["0", "1", "2"] * 40 + ["3+"] * 8, 4),
        ([str(row) for row in range(4_000, 4_200)] + [f"A{row}" for row in range(12)], 212),
        (["None", "Basic", "Full", "Unknown", ""], 5),
        ([f"{row:03}xx" for row in range(50)], 50),
    ],
)
def test_these_are_categories(read, cells, n_categories):
    is_text, values = read(cells)
    assert is_text
    assert len(np.unique(values)) == n_categories


def test_a_late_code_with_an_underscore_is_no_number(read):
    with pytest.raises(InputError, match="'1_825', which is not a number"):
        read(["1", "2"] * 300 + ["1_825"])


@pytest.mark.parametrize("words", [("yes", "no"), ("Y", "N"), ("TRUE", "false"), ("t", "f"), (True, False), ("1", "0")])
def test_yes_and_no_are_1_and_0(read, words):
    is_text, values = read([*words, "None", words[0]])
    assert not is_text
    np.testing.assert_array_equal(values, [1, 0, np.nan, 1])


def test_a_code_is_one_category_with_or_without_a_zero_fraction(read):
    _, values = read(["5411", "5411.0", "007", "7", "1.10", "1.1"], text=("x",))
    assert values[0] == values[1]
    assert len(set(values.tolist())) == 5


def test_a_measure_with_its_unit_is_a_number(read):
    assert read([f"{amount} kg" for amount in AMOUNTS])[1].tolist() == list(map(float, AMOUNTS))


def test_dates_are_days(read):
    assert read(["1970-01-02", "3 Jan 1970", "1970-01-03 12:00"])[1].tolist() == [1, 2, 2.5]


def test_python_warns_where_numbers_become_text():
    with pytest.warns(UserWarning, match=r"mostly numbers.*'3\+'"):
        features_of(pd.DataFrame({"x": ["0", "1", "2"] * 40 + ["3+"] * 8}), Options.from_python(text=()))


@pytest.mark.parametrize("seed", range(5))
def test_every_number_comes_back_to_the_bit(read, seed):
    random = np.random.default_rng(seed)
    numbers = (random.normal(size=300) * 10.0 ** random.integers(-3, 9, 300)).round(6)
    grouped = [f"{number:,.6f}" for number in numbers]
    european = [text.translate(str.maketrans(",.", ".,")) + " €" for text in grouped]
    accountants = [f"(${text[1:]})" if text[0] == "-" else f"${text}" for text in grouped]
    for cells in (grouped, european, accountants, [f"{number:.17e}" for number in numbers]):
        assert read(cells)[1].tolist() == [float(f"{number:.6f}") for number in numbers]


def test_version_numbers_are_no_dates(read):
    assert read([f"{row % 3 + 9}.{row % 5 + 1}.{row % 3 + 10}" for row in range(60)])[0]
    assert not read([f"{row % 28 + 1:02}.{row % 5 + 1:02}.24" for row in range(60)])[0]


@pytest.mark.parametrize("series", [lambda cells: pd.Series(cells, dtype="Int64"), pl.Series], ids=["pandas", "polars"])
def test_long_codes_keep_their_digits_beside_a_gap(series):
    cells = [2**60 + 1, None, 2**60 + 2]
    column = series(cells).rename("x")
    options = Options.from_python(text="x")
    _, expected = features_of(pd.DataFrame({"x": cells}, dtype=object), options)
    np.testing.assert_array_equal(features_of(column.to_frame(), options)[1].values, expected.values)


def test_codes_with_the_shape_of_a_date_are_text(read):
    assert read(["20-11-05", "30-94-57", "40-12-13"] * 10)[0]
    assert not read(["2024-01-31", "0000-00-00"] * 10)[0]
    with pytest.raises(InputError, match=r"day or the month first.*text"):
        read(["10-11-05", "01-02-03"] * 10, text=())
