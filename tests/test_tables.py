"""CSV files of pairs and of factors."""

import numpy as np
import pytest
from support import everything, small_grid, write_images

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
        ("a,b\n1,2\n", "no cell names an image"),
        ("", "no cell names an image"),
    ],
    ids=range(12),
)
def test_what_is_wrong_or_ambiguous_is_named(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        load(PAIRED, "cp1252")
