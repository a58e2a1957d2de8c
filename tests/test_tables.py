"""CSV files of pairs and of factors."""

import re

import numpy as np
import pytest
from support import INPUTS, everything, small_grid, write_images

from kerasgroup import datasets
from kerasgroup.errors import UsageError

IMAGES, FACTORS = small_grid()
SHADES = ("dark", "light", "pale")
LABELLED = "file,x,y,shade\n" + "".join(
    f"imgs/é {row}.png,{x / 2},{y},{SHADES[shade]}\n" for row, (x, y, shade) in enumerate(FACTORS)
)
PAIRED = "first,second\n" + "".join(f"imgs/é {n}.png,imgs/é {n + 2}.png\n" for n in range(8))
AS_SAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".5", ",5").replace(".0", ""),
    "tabs": lambda text: text.replace(",", "\t"),
    "mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n", 3),
    "title": lambda text: "My data, 2026,,\n\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "spaces and quotes": lambda text: (
        text.replace("imgs", '"imgs').replace("png", 'png"').replace(",", ", ")
    ),
    "backslashes": lambda text: text.replace("imgs/", ".\\imgs\\"),
    "drive": lambda text: text.replace("imgs/", "C:\\Users\\me\\IMGS\\"),
    "case and accents": lambda text: text.replace("é", "E\u0301").replace("dark", "Dark", 2),
    "units": lambda text: text.replace("\n", "\n-,-\n", 1) if "shade" in text else text,
    "empty columns": lambda text: text.replace("\n", ",,\n"),
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    write_images(folder / "imgs", IMAGES, "é {}.png")

    def load(text, encoding="utf-8"):
        (folder / "table.csv").write_bytes(text.encode(encoding))
        return datasets.load(folder / "table.csv", image_size=8)

    return load


def test_a_table_of_factors_is_a_grid(load):
    source = load(LABELLED)
    assert (source.factor_names, source.grid.sizes) == (("x", "y", "shade"), (5, 4, 3))
    np.testing.assert_array_equal(source.observations(source.grid.rows(FACTORS)), IMAGES)


def test_a_table_of_pairs_reads_each_image_once(load):
    source = load(PAIRED)
    assert len(source) == 10
    np.testing.assert_array_equal(everything(source)[source.listed.T], [IMAGES[:8], IMAGES[2:10]])
    assert load(PAIRED.partition("\n")[2]).fingerprint == source.fingerprint


@pytest.mark.parametrize("form", AS_SAVED)
@pytest.mark.parametrize("clean", [LABELLED, PAIRED], ids=["labelled", "paired"])
def test_spreadsheets_forms_read_as_the_clean_file(load, clean, form):
    expected, found = load(clean), load(AS_SAVED[form](clean))
    assert (found.fingerprint, found.factor_names) == (expected.fingerprint, expected.factor_names)


def test_row_numbers_are_no_factor(load):
    lines = LABELLED.splitlines()
    source = load("\n".join(f"{number or ''},{line}" for number, line in enumerate(lines)))
    assert source.fingerprint == load(LABELLED).fingerprint
    assert "ID" in source.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LABELLED.replace("é 3.png", "lost.png"), r"line 5 names imgs/lost\.png"),
        (LABELLED.replace("imgs/é 3.png", ""), "line 5 names no image"),
        (LABELLED.replace("imgs/é 0.png", ""), "line 2 names no image"),
        (LABELLED.replace(",pale", ",", 1), "line 4 has no value for shade"),
        (LABELLED.replace(",1,", ",N/A,", 1), "line 5 has no value for y"),
        (LABELLED.replace(",1,", ",one,", 1), "line 5 has 'one' for y"),
        (LABELLED.replace(",1,", ',"1,000",'), "decimals or thousands"),
        (LABELLED.replace("0.5", "0,5", 1), "line 14 has 5 values"),
        (PAIRED.replace("\n", ",imgs/é 0.png\n"), "3 columns of image files"),
        (AS_SAVED["semicolons"](LABELLED).replace(";1;d", ";1.000;d"), "decimals or thousands"),
        ("a,b\n0.cr2,2\n1.cr2,3\n", "no cell names an image"),
        ("", "it is empty"),
    ],
    ids=range(12),
)
def test_what_is_wrong_or_ambiguous_is_named(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        load(PAIRED, "cp1252")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("stray_quote", "line 5 opens a quote"),
        ("first_row_heic", r"line 2 names 0\.heic"),
        ("missing_name", "line 2 has no value for shape"),
        ("grouped", "line 3 has '1.000'.*decimals or thousands"),
    ],
)
def test_faults_that_would_pass_unseen_name_their_line(name, message):
    with pytest.raises(UsageError, match=message):
        datasets.load(INPUTS / "tables" / f"{name}.csv")


@pytest.mark.parametrize("first", ["imgs/é 0.raw", "imgs/é 0", "0001.cr2"])
@pytest.mark.parametrize("header", ["file,x,y,shade\n", ""])
def test_a_first_row_of_no_known_image_is_not_the_header(load, first, header):
    with pytest.raises(UsageError, match=f"line {1 + bool(header)} names no image"):
        load(header + LABELLED.partition("\n")[2].replace("imgs/é 0.png", first))


def test_titles_stand_over_their_columns_when_r_leaves_one_out(load):
    clean, found = (datasets.load(INPUTS / "tables" / f"{n}.csv") for n in ("clean", "row_names"))
    assert (found.fingerprint, found.factor_names) == (clean.fingerprint, ("shape", "colour"))
    assert load(LABELLED.removeprefix("file,")).factor_names == ("x", "y", "shade")
    assert load(LABELLED.replace(",shade", "")).factor_names == ("x", "y", "column_4")


def test_percentages_are_in_numeric_order():
    source = datasets.load(INPUTS / "tables" / "percent.csv")
    assert source.factors(np.arange(3))[:, 0].tolist() == [0, 1, 2]


def with_amounts(cells, separator):
    rows = (
        f'imgs/é {n}.png{separator}"{cell}"{separator}{n % 2}\n' for n, cell in enumerate(cells * 2)
    )
    return f"file{separator}amount{separator}other\n" + "".join(rows)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["5 %", "10 %", "100 %"], [5, 10, 100]),
        (["-15°", "7,5°", "100°"], [-15, 7.5, 100]),
        (["$9", "$1,000.50", "$20,000"], [9, 1000.5, 20_000]),
        (["500", "1.000", "1.000.000"], [500, 1000, 1e6]),
        (["2mm", "10 mm", "1 000 mm"], [2, 10, 1000]),
        (["0.125", "1.250", "2"], [0.125, 1.25, 2]),
    ],
)
def test_amounts_are_numbers(load, cells, values, separator):
    assert load(with_amounts(cells, separator)).factor_values(np.arange(3))[:, 0].tolist() == values


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [
        ["500", "1.000", "2.000"],
        ["500", "1,000", "2,000"],
        ["500 ms", "1 s", "20 ms"],
        ["5%", "0.1", "20%"],
        *(["cube", gap, "ball"] for gap in ("#REF!", "#DIV/0!", "NA", "NaN", "null", "-")),
    ],
)
def test_amounts_with_two_readings_and_gaps_are_refused(load, cells, separator):
    with pytest.raises(UsageError, match="line 3 has"):
        load(with_amounts(cells, separator))


def test_a_cell_may_hold_several_lines(load):
    text = PAIRED.replace("png\n", 'png,"seen twice,\nby ""A"""\n').replace(
        "second", "second,remark"
    )
    assert load(text).fingerprint == load(PAIRED).fingerprint


def damaged(lines, rng):
    """With one slip of the kinds that editing by hand leaves."""
    index, separator = rng.integers(1, len(lines)), re.search("[,;\t]", lines[0])[0]
    cells = re.split(f"({separator})", lines[index])
    cell = 2 * rng.integers(len(cells) // 2 + 1)
    slips = ['"' + cells[cell], cells[cell] + '"', "", "#N/A", cells[cell] + separator * 2 + "7"]
    if (kind := rng.integers(len(slips) + 2)) < len(slips):
        cells[cell] = slips[kind]
        return [*lines[:index], "".join(cells), *lines[index + 1 :]]
    if kind == len(slips):
        return [*lines[:index], "".join(lines[index : index + 2]), *lines[index + 2 :]]
    return [*lines[:index], lines[index].replace(".png", ".pgn"), *lines[index + 1 :]]


@pytest.mark.parametrize("clean", [LABELLED, PAIRED], ids=["labelled", "paired"])
@pytest.mark.parametrize("form", ["semicolons", "tabs", "mark and CRLF", "backslashes"])
def test_a_damaged_table_reads_as_the_clean_one_or_names_a_line(load, clean, form):
    rng, expected, errors = np.random.default_rng(0), load(clean).fingerprint, 0
    for _ in range(150):
        lines = AS_SAVED[form](clean).splitlines()
        for _ in range(rng.integers(1, 4)):
            lines = damaged(lines, rng)
        try:
            assert load("\n".join(lines) + "\n").fingerprint == expected, lines
        except UsageError as error:
            assert re.search(r"line [0-9]+", str(error)), lines
            errors += 1
    assert errors > 100


def test_an_edit_to_which_rows_repeat_is_not_hidden_by_the_cache(load):
    for rows in ([0, 1, 0], [0, 1, 1]):
        source = load("".join(f"imgs/é {row}.png\n" for row in rows))
        np.testing.assert_array_equal(everything(source), IMAGES[rows])
