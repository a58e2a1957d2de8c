"""Events, and the command from a recording to its tables and page."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import everything, real_data

from kerasgroup import datasets, workflows
from kerasgroup.datasets.readers.label_files import Label
from kerasgroup.errors import UsageError
from kerasgroup.report import signals_page
from kerasgroup.signals import events
from kerasgroup.signals.recording import Signals


def table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@given(st.integers(0, 999), st.sampled_from([0, 0.02]), st.sampled_from([1, 4]))
def test_each_move_is_one_event_and_noise_and_cuts_are_none(seed, noise, window):
    rng = np.random.default_rng(seed)
    starts = 100 * np.arange(1, 9) + rng.integers(30, size=8)
    ends = starts + rng.integers(1, 9, 8)
    changes = rng.choice([-1, 1], 8) * rng.uniform(1.5, 3, 8)
    ramps = ((np.arange(1000)[:, None] - starts) / (ends - starts)).clip(0, 1)
    clips = np.arange(1000) // 970
    codes = np.c_[9 * clips, ramps @ changes] + rng.normal(0, noise, (1000, 2))
    found = events.find(codes, {0: 1.0, 1: 1.0}, clips, window)
    assert found.latent.tolist() == [1] * 8
    np.testing.assert_allclose([found.start, found.end], [starts, ends], atol=window + 2)
    np.testing.assert_allclose(found.after - found.before, changes, atol=0.15)


def test_a_burst_is_one_moment_unless_something_always_moves():
    def of(start, end):
        sizes = np.arange(len(start), 0.0, -1)
        return events.largest(events.Events(np.array(start), np.array(end), *[sizes] * 4), 2)

    assert of([0, 4, 9, 50], [5, 9, 12, 52]) == [(0, 12, [0, 1, 2]), (50, 52, [3])]
    assert of(range(0, 90, 3), range(4, 94, 3))[0] == (0, 7, [0, 1])


def test_the_tables_hold_codes_seconds_labels_and_events(filmed):
    rows = table(filmed.out / "signals.csv")
    codes = workflows.encode(filmed.run)
    active = np.flatnonzero(codes.var(axis=0) > 0.01)
    titles = [f"latent_{latent}" for latent in active]
    assert list(rows[0]) == ["name", "clip", "seconds", *titles, f"'{filmed.title}", "side", "dice"]
    assert [row["name"] for row in rows] == [f"clip.mp4#{i}" for i in range(len(codes))]
    numbers = np.array([[row[t] for t in ("seconds", *titles)] for row in rows], float)
    np.testing.assert_allclose(
        numbers, np.c_[np.arange(len(codes)) / 30, codes[:, active]], atol=1e-5
    )
    x = np.array([row[f"'{filmed.title}"] for row in rows], float)
    assert np.abs(x - filmed.x).mean() < 0.05 * filmed.x.std()
    assert (
        np.mean(
            [(row["side"] == "right") == (x > 50) for row, x in zip(rows, filmed.x, strict=True)]
        )
        > 0.9
    )
    assert {row["dice"] for row in rows} == {""} and "dice: The codes can't" in filmed.said[-1]
    found = table(filmed.out / "events.csv")
    assert len(found) > 5
    for event in found:
        start, end = (rows[round(30 * float(event[key]))] for key in ("start", "end"))
        change = float(end[event["latent"]]) - float(start[event["latent"]])
        assert change == pytest.approx(float(event["change"]), abs=0.2)


def test_evaluate_takes_the_same_labels(filmed, tmp_path):
    run = shutil.copytree(filmed.run.path, tmp_path / "run")
    scores = workflows.evaluate(run, labels=filmed.labels, metrics="readout,mcc")
    own = scores["readout"]["per_label"][filmed.title]
    assert f"{filmed.title}: {own['finding']}" in filmed.said and own["r2"] > max(
        0.99, own["pca_r2"]
    )
    assert scores["mcc"]["per_factor"][0] > 0.99
    assert own["finding"] in (run / "report.html").read_text()
    with pytest.raises(UsageError, match="needs --labels"):
        workflows.evaluate(run, metrics="readout")


def test_a_quiet_recording_keeps_its_columns_and_edited_files_are_kept(filmed, tmp_path):
    still = everything(datasets.load(filmed.video))[[0] * 20]
    for _ in range(2):
        workflows.signals(filmed.run, tmp_path, data=still)
    rows = table(tmp_path / "signals.csv")
    assert list(rows[0]) == list(table(filmed.out / "signals.csv")[0])[:-3]
    assert rows[0]["seconds"] == "" and not table(tmp_path / "events.csv")
    with (tmp_path / "events.csv").open("a") as stream:
        stream.write("my remark")
    with pytest.raises(UsageError, match=r"events\.csv, which `signals` did not write"):
        workflows.signals(filmed.run, tmp_path)


def test_a_grid_is_refused(command):
    with pytest.raises(SystemExit, match="no recording"):
        command("signals", "--run=run", "--out=signals")


def test_an_hour_of_noise_fits_in_20_megabytes(finished_run, tmp_path):
    rng = np.random.default_rng(0)
    pictures = rng.integers(256, size=(7, 200, 200, 3), dtype=np.uint8)

    class Hour(datasets.ArraySource):
        def observations(self, rows):
            return pictures[rows % 7]

    source = Hour(np.zeros((108_000, 1)))
    source.preprocessing = datasets.load(pictures).preprocessing
    codes = rng.normal(size=(len(source), 10)).cumsum(axis=0)
    label = Label(np.arange(0, len(source), 900), codes[::900, 0])
    found = Signals.of(source, codes, dict.fromkeys(range(10), 9.0), {"x": label})
    signals_page.write(page := tmp_path / "a.html", found, finished_run, source.preprocessing, [])
    assert page.stat().st_size < 20e6
    data = json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])
    assert np.diff(data["pictureRows"]).max() < 30 * 5 and data["count"] > 20_000


@pytest.mark.usefixtures("unpublished")
def test_each_walkers_entry_and_exit_is_an_event(tmp_path):
    run = workflows.train(real_data("sequences/walkers.mp4"), tmp_path / "run", steps=100)
    source = datasets.load(real_data("sequences/walkers.mp4"))
    codes = workflows.encode(run)
    spreads = {i: each for i, each in enumerate(codes.std(axis=0)) if each}
    found = Signals.of(source, codes, spreads, {}).events
    present = np.array(
        [row["present"] == "1" for row in table(real_data("sequences/walkers_reference.csv"))]
    )
    moments = np.array([moment[:2] for moment in events.largest(found, 24)])
    for side, step in enumerate((1, -1)):
        for row in np.flatnonzero(np.diff(present.astype(int)) == step) + 1:
            assert np.abs(moments[:, side] - row).min() <= 10 or 195 < row < 202
    assert (
        sum(not present[max(0, a - 10) : b + 10].any() for a, b in zip(*found[:2], strict=True))
        <= 2
    )
