"""Tables of numbers as loggers and spreadsheets save them."""

import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import everything, real_data

from kerasgroup import datasets, workflows
from kerasgroup.datasets import loading
from kerasgroup.errors import UsageError

VALUES = np.random.default_rng(0).normal(20, 9, (60, 3)).round(2)
START = datetime.datetime(2024, 3, 9, 20)
TITLES = ["left", "acc_x", "acc_y"]


def rows_of(*columns):
    return [list(map(str, row)) for row in zip(*columns, strict=True)]


def clean(title="time", times=np.arange(60) / 2):  # noqa: B008
    return [[title, *TITLES], *rows_of(times, *VALUES.T)]


def write(path, rows, separator=",", end="\n"):
    path.write_text("".join(separator.join(row) + end for row in rows), "utf-8", newline="")
    return path


@pytest.fixture
def load(tmp_path):
    return lambda rows, separator=",", **options: datasets.load(
        write(tmp_path / "log.csv", rows, separator), **options
    )


def assert_clean(source, seconds=np.arange(60) / 2, titles=TITLES):  # noqa: B008
    np.testing.assert_array_equal(everything(source), np.float32(VALUES))
    np.testing.assert_allclose(source.seconds, seconds, atol=1e-5)
    assert source.preprocessing.columns == tuple(titles) and not source.clips.any()


@settings(max_examples=300)
@given(
    separator=st.sampled_from([",", ";", "\t", "|", " ", ", "]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    changes=st.sets(
        st.sampled_from(["comma", "title", "units", "empty", "quoted", "trailing", "bom", "joined"])
    ),
)
def test_any_way_of_saving_gives_the_clean_result(separator, end, changes, tmp_path_factory):
    rows = clean()
    if "comma" in changes:
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if "quoted" in changes or ("comma" in changes and separator[0] in ", "):
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    if "trailing" in changes:
        rows = [[*row, ""] for row in rows]
    if "joined" in changes:
        rows.insert(30, rows[0])
    if "units" in changes:
        rows.insert(1, ["s", "°C", "m/s", "m/s"])
    if "empty" in changes:
        for place, row in ((40, [""] * 4), (9, []), (1, []), (0, []), (99, [""] * 4)):
            rows.insert(place, row)
    if "title" in changes:
        rows = [["Bench log 7"], ["Rate", "2"], *rows]
    if "bom" in changes:
        rows[0] = ["\N{BYTE ORDER MARK}" + separator.join(rows[0])]
    path = write(tmp_path_factory.mktemp("log") / "log.CSV", rows, separator, end)
    assert_clean(datasets.load(path))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M+02:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%-m/%-d/%y %-H:%M",
        "%d.%m.%Y;%H:%M:%S",
        "%d/%m/%Y;%H.%M.%S",
        "%d.%m.%y;%H.%M.%S",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y;%m;%d;%H",
        "%H:%M:%S",
    ],
)
def test_every_spelling_of_a_date_gives_the_same_seconds(spelling, load):
    times = [(START + datetime.timedelta(hours=hour)).strftime(spelling) for hour in range(60)]
    title = {0: "when", 1: "Date;Time", 3: "year;month;day;hour"}[spelling.count(";")]
    source = load(clean(title, times), ";")
    is_dated = "d" in spelling
    assert_clean(source, 3600 * (np.arange(60) + 20 * (not is_dated)))
    if is_dated and "+" not in spelling:
        assert source.name_of(5) == "log.csv#2024-03-10T01:00:00"


@pytest.mark.parametrize(
    ("title", "times"),
    [
        ("Time (ms)", 500 * np.arange(60)),
        ("t_us", 500_000 * np.arange(60)),
        ("elapsedSeconds", np.arange(60) / 2),
        ("timestamp", 1_700_000_000_000 + 500 * np.arange(60)),
        ("Zeit", np.arange(60) / 2),
        ("time", [f"{i // 120}:{i / 2:04.1f}" for i in range(60)]),
    ],
)
def test_a_time_is_known_in_any_unit(title, times, load):
    assert_clean(load(clean(title, times)))


@pytest.mark.parametrize("title", ["", "index", "Sample No.", "Nummer"])
def test_a_count_of_rows_is_no_channel(title, load):
    assert_clean(load(clean(title, range(1, 61))), np.nan)


def test_tables_without_titles_and_those_of_numpy_pandas_and_r(load, tmp_path):
    assert_clean(load(rows_of(*VALUES.T)), np.nan, ["column_1", "column_2", "column_3"])
    assert_clean(load([["", "0", "1", "2"], *rows_of(range(60), *VALUES.T)]), np.nan, "012")
    assert_clean(load([TITLES, *rows_of(range(1, 61), *VALUES.T)]), np.nan)
    assert_clean(load([["time", "400", "410", "420"], *clean()[1:]]), titles=["400", "410", "420"])
    np.savetxt(tmp_path / "log.txt", VALUES, header=" ".join(TITLES))
    assert_clean(datasets.load(tmp_path / "log.txt"), np.nan)


@pytest.mark.parametrize("spelling", ["{serial};{clock}", "{serial};{share}", "{digits};{clock}"])
def test_dates_that_a_spreadsheet_left_as_numbers(spelling, load):
    moments = (START + datetime.timedelta(hours=hour) for hour in range(60))
    times = [
        spelling.format(
            serial=m.toordinal() - 693_594,
            digits=f"{m:%Y%m%d}",
            clock=f"{m:%H:%M}",
            share=m.hour / 24,
        )
        for m in moments
    ]
    source = load(clean("Date;Time", times), ";")
    assert_clean(source, 3600 * np.arange(60))
    assert source.name_of(5) == "log.csv#2024-03-10T01:00:00"


def test_a_ramp_is_a_channel_when_it_is_asked_for(load):
    assert load(clean("level"), columns="level,left").preprocessing.columns == ("level", "left")


def test_monthly_rows_are_not_taken_for_days(load):
    months = np.arange("2019-01", "2024-01", dtype="M8[M]").astype("M8[s]")
    source = load(clean("Date", [each.item().strftime("%m/%d/%Y") for each in months]))
    assert_clean(source, (months - months[0]).astype(float))


def test_newest_first_is_read_in_the_order_of_time(load):
    header, *rows = clean()
    assert_clean(load([header, *rows[::-1]]))


def test_a_temperature_called_t_and_a_rising_reading_are_channels(load):
    rising = np.cumsum(np.abs(VALUES[:, 1])).round(2)
    source = load([["T", "odometer", "note"], *rows_of(VALUES[:, 0], rising, ["fine"] * 60)])
    assert source.preprocessing.columns == ("T", "odometer")
    assert any("note" in line for line in source.notes)


def test_units_and_thousands_marks_are_read_as_amounts(load):
    amounts = np.abs(VALUES[:, 0]) * 100
    cells = [f"{each:,.2f}".translate({44: 46, 46: 44}) + " kg" for each in amounts]
    source = load([["mass", "x"], *rows_of(cells, VALUES[:, 1])], ";")
    np.testing.assert_allclose(everything(source)[:, 0], amounts, rtol=1e-6)


@given(st.sets(st.integers(0, 59), max_size=5), st.sampled_from(["", "NaN", "n/a", "-200.0", None]))
def test_a_missing_value_or_row_ends_a_clip(tmp_path_factory, gaps, cell):
    header, *rows = clean()
    for index in gaps:
        rows[index][2] = cell
    path = tmp_path_factory.mktemp("log") / "log.csv"
    rows = [row for row in rows if None not in row]
    source = datasets.load(write(path, [header, *rows]), missing=-200)
    kept = np.array(sorted(set(range(60)) - gaps))
    np.testing.assert_array_equal(everything(source), np.float32(VALUES[kept]))
    np.testing.assert_array_equal(np.diff(source.clips), np.diff(kept) > 1)


def test_trials_end_clips_however_they_are_laid_out(load):
    rows = rows_of(np.repeat(["a", "b", "c"], 20), np.arange(60) % 20, *VALUES.T)
    interleaved = [rows[20 * trial + step] for step in range(20) for trial in range(3)]
    named_once = [["" if i % 20 else row[0], *row[1:]] for i, row in enumerate(rows)]
    for layout in (rows, interleaved, named_once):
        source = load([["Trial", "time", *TITLES], *layout])
        np.testing.assert_array_equal(everything(source), np.float32(VALUES))
        np.testing.assert_array_equal(source.clips, np.arange(60) // 20)


def test_a_folder_is_clips_whose_columns_are_matched_by_title(tmp_path):
    header, *rows = clean()
    write(tmp_path / "day 2.csv", [header, *rows[:25]])
    write(
        tmp_path / "day 10.csv",
        [row[::-1] for row in [list(map(str.upper, header)), *rows[25:]]],
        ";",
    )
    (tmp_path / "README.txt").write_text("Two days.")
    source = datasets.load(tmp_path)
    np.testing.assert_array_equal(everything(source), np.float32(VALUES))
    assert source.name_of(25) == "day 10.csv#0" and source.clips.tolist() == [0] * 25 + [1] * 35
    write(tmp_path / "day 11.csv", [row[:3] for row in clean()])
    with pytest.raises(UsageError, match=r"day 11\.csv: no column is called 'acc_y'"):
        datasets.load(tmp_path)


def test_columns_are_picked_and_a_model_finds_its_own_again(load, tmp_path):
    source = load(clean(), columns="ACC_*")
    assert source.preprocessing.columns == ("acc_x", "acc_y")
    other = write(tmp_path / "other.csv", [row[::-1] for row in clean()])
    found = loading.load_to_fit(other, source.preprocessing)
    np.testing.assert_array_equal(everything(found), np.float32(VALUES[:, 1:]))
    with pytest.raises(UsageError, match="acc_x, acc_y, in that order"):
        loading.load_to_fit(datasets.load(other, columns="acc*"), source.preprocessing)


def changed(line, *cells):
    rows = clean()
    rows[line - 1][-len(cells) :] = cells
    return rows


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (changed(30, "broken"), {}, "line 30 has 'broken' for acc_y"),
        (changed(2, "broken"), {}, "line 2 has 'broken' for acc_y"),
        (changed(3, "broken"), {}, "line 3 has 'broken' for acc_y"),
        (changed(30, '"4'), {}, "line 30 opens a quote"),
        (changed(30, "4,5"), {}, "line 30 has 5 values"),
        ([*clean(), ["Mean", "1", "2", "3"]], {}, "line 62 has 'Mean' for time"),
        (clean(times=np.random.default_rng(0).permutation(60)), {}, "back and forth"),
        (
            clean("Date", [f"0{d % 9 + 1}/03/2024" for d in range(60)])[:2]
            + clean("Date", ["31/02/2024"] * 60)[1:2],
            {},
            "line 3 .* no date",
        ),
        (clean("Date", ["01/02/2024", "02/02/2024"] * 30)[:3], {}, "day or the month first"),
        ([["value"], *[["1,5"], ["2,5"]] * 9], {}, "one with decimal commas"),
        (clean(), {"columns": "time"}, "holds the time"),
        (clean(), {"columns": "gyro*"}, "channels are: left, acc_x, acc_y"),
        (clean(), {"fps": 3}, "fps is for videos"),
        (clean(), {"image_size": 8}, "holds vectors"),
        ([["a", "a"], *rows_of(*VALUES.T[:2])], {}, "two columns have the title 'a'"),
        ([["a", "b"], ["x", "y"], ["z", "w"]], {}, "no column of numbers"),
        ([], {}, "empty"),
    ],
)
def test_what_is_unclear_gets_a_message(rows, options, message, load):
    with pytest.raises(UsageError, match=message):
        load(rows, **options)


def test_a_placeholder_is_pointed_out(load):
    rows = clean()
    rows[5][1] = rows[9][1] = "-999"
    assert any("--missing=-999" in note for note in load(rows).notes)


def test_air_quality_reads_as_saved():
    path = real_data("sequences/air_quality.csv")
    source = datasets.load(path, columns="PT08.*", missing=-200)
    lines = [line.split(";") for line in path.read_text().splitlines()[1:] if line[0] != ";"]
    sensors = np.array([[line[i] for i in (3, 6, 8, 10, 11)] for line in lines], float)
    is_whole = (sensors != -200).all(axis=1)
    np.testing.assert_array_equal(everything(source), sensors[is_whole])
    np.testing.assert_array_equal(source.seconds, 3600 * np.flatnonzero(is_whole))
    assert "a row every 3600 seconds" in "".join(workflows.inspect(path))
