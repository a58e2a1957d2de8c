"""Reading labels, and the readout that names latents by them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from support import SPOT, write_images, write_video

from kerasgroup import datasets
from kerasgroup.datasets.readers import label_files
from kerasgroup.datasets.readers.label_files import Label
from kerasgroup.datasets.synthetic import glide
from kerasgroup.errors import UsageError
from kerasgroup.metrics import readout
from kerasgroup.signals import naming

CODES = glide.gliding_factors(4000, 4, 0)
LATENTS = [0, 1, 2, 3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    (folder / "videos").mkdir()
    for name in ("a.mp4", "b.mp4"):
        write_video(folder / "videos" / name, np.resize(SPOT, (90, *SPOT.shape[1:])))
    for name in ("one", "two"):
        write_images(folder / "frames" / name, SPOT[:12], "f{}.png")
    rows = [f"{'xy'[i // 30]},{i % 30},{np.sin(i):.4f}\n" for i in range(60)]
    (folder / "trials.csv").write_text("trial,time,v\n" + "".join(rows))
    rows = [f"2024-05-01 10:{i:02}:00,{np.sin(i):.4f}\n" for i in range(60)]
    (folder / "dated.csv").write_text("when,v\n" + "".join(rows))
    return folder


def read(folder, data, text, **options):
    (folder / "labels.csv").write_text(text, "utf-8")
    return label_files.read(folder / "labels.csv", datasets.load(folder / data, **options))


@pytest.mark.parametrize(
    ("data", "text", "rows"),
    [
        ("videos/a.mp4", "seconds,y\n0.51,1.5\n2,2.5\n", [15, 60]),
        (
            "videos/a.mp4",
            "\ufeffMy labels\n\nSeconds;y\r\ns;px\r\n2;2,5\r\n;\r\n0,51;1,5\r\n",
            [15, 60],
        ),
        ("videos/a.mp4", "y\tTime (ms)\n1.5\t500\n2.5\t2000\n\t2500\n", [15, 60]),
        ("videos/a.mp4", "time,y\n0:01,1.5\n0:02,2.5\n", [30, 60]),
        ("videos/a.mp4", "frame,seconds,y\n7,,1.5\n,2,2.5\n900,,3\n", [7, 60]),
        (
            "videos/a.mp4",
            "name,clip,seconds,latent_0,y\na.mp4#3,0,0.1,9,1.5\na.mp4#4,0,0.13,9,2.5\n",
            [3, 4],
        ),
        ("videos", "file,seconds,y\nb.mp4,1,2.5\nA.MP4,1,1.5\n", [30, 120]),
        ("videos", "file,frame,y\na.mp4,1,1.5\nC:\\videos\\b.mp4,1,2.5\n", [1, 91]),
        ("frames", "file,y\none/f10.png,1.5\nframes\\two\\F2.png,2.5\n", [10, 14]),
        ("frames", "frame,y\n10,1.5\n14,2.5\n", [10, 14]),
        ("trials.csv", "Trial,seconds,y\nx,4,1.5\ny,4,2.5\n", [4, 34]),
        ("trials.csv", "clip,seconds,y\n0,4,1.5\n1,4,2.5\n", [4, 34]),
        ("dated.csv", "Date,Time,y\n1 May 2024,10:03:10,1.5\n1 May 2024,10:09:00,2.5\n", [3, 9]),
        ("dated.csv", "seconds,y\n180,1.5\n540,2.5\n", [3, 9]),
        (
            "dated.csv",
            "name,clip,seconds,y\ndated.csv#2024-05-01T10:03:00,0,180,1.5\ndated.csv#2024-05-01T10:09:00,0,540,2.5\n",
            [3, 9],
        ),
    ],
)
def test_every_way_of_keying_finds_the_frames(data, text, rows, folder):
    ((title, label),) = read(folder, data, text)[0].items()
    assert (title, label.rows.tolist(), label.values.tolist()) == ("y", rows, [1.5, 2.5])


@given(st.floats(0.004, 0.4), st.floats(0, 0.5))
def test_a_log_at_another_rate_gives_each_frame_its_nearest_row(folder, step, start):
    times = np.arange(start, 2.9, step).round(4)
    text = "seconds,y\n" + "".join(f"{time},{time}\n" for time in times)
    label = read(folder, "videos/a.mp4", text)[0]["y"]
    assert np.abs(label.values - label.rows / 30).max() <= 1 / 60 + 1e-4
    assert len(label.rows) >= min(len(times), 30 * np.ptp(times)) - 1
    closest = np.abs(times[:, None] - label.rows / 30).min(axis=0)
    np.testing.assert_allclose(np.abs(label.values - label.rows / 30), closest, atol=1e-5)


def test_a_row_with_only_a_file_labels_all_of_it(folder):
    label = read(folder, "videos", "file,name\na.mp4,Ann\nb.mp4,Bo\n")[0]["name"]
    assert label.rows.tolist() == list(range(180)) and label.values.tolist() == [0] * 90 + [1] * 90


def test_titles_that_resemble_keys_are_labels(folder):
    labels, _ = read(folder, "videos/a.mp4", "seconds,name,start,T\n1,Ann,1,20\n")
    assert list(labels) == ["name", "start", "T"]


def test_a_copy_of_an_arrays_signals_serves_as_labels(folder):
    np.savez(folder / "a.npz", vectors=CODES[:40], clips=np.arange(40) // 10)
    for text in ("name,clip,seconds,latent_0,y\n23,2,,0.1,7\n", "clip,frame,y\n2,3,7\n"):
        assert read(folder, "a.npz", text)[0]["y"].rows.tolist() == [23]


def test_labels_follow_an_excerpt_and_may_be_text(folder):
    text = "frame,who\n3,Ann\n31,none\n60,ann\n61,\n"
    labels, notes = read(folder, "videos/a.mp4", text, start=1, fps=10)
    assert labels["who"].rows.tolist() == [0, 10] and "first at line 2" in notes[0]
    assert [labels["who"].classes[index] for index in labels["who"].values] == ["none", "ann"]


@pytest.mark.parametrize(
    ("data", "text", "message"),
    [
        ("videos/a.mp4", "a,b\n1,2\n", "titled seconds, frame or file"),
        ("videos/a.mp4", "seconds,y\n50,2\n", r"none of its rows .* second 0 to 2\.9"),
        ("videos/a.mp4", "seconds,y\n1,2\n2,3\nlater,3\n", "line 4 has 'later'"),
        ("videos/a.mp4", "seconds,y\n1,2\n2,3\n2.5,big\n", "line 4 has 'big'"),
        ("videos/a.mp4", "seconds,y\n", "no rows"),
        ("videos/a.mp4", "time,y\n2024-05-01 10:00,1\n", "the data has none"),
        ("videos", "seconds,y\n1,2\n", "Add a column `file` or `clip`"),
        ("trials.csv", "seconds,y\n1,2\n", "Add a column `file` or `clip`"),
        ("frames", "seconds,y\n1,2\n", "no times"),
        ("frames", "file,y\nf1.png,2\n", "could be one/f1.png or two/f1.png"),
    ],
)
def test_unclear_labels_get_a_message(data, text, message, folder):
    with pytest.raises(UsageError, match=message):
        read(folder, data, text)


def some_rows(count, seed=0):
    return np.sort(np.random.default_rng(seed).choice(len(CODES), count, replace=False))


def test_the_readout_is_kernel_ridge_regression():
    rng = np.random.default_rng(0)
    codes, targets = rng.normal(size=(25, 2)), rng.normal(size=(25, 1))
    problem = readout._Problem(codes, targets, np.arange(25) // 5)
    design, is_used = readout._Design((0, 1), 0.7), np.arange(5) != 2
    found = problem.features(codes, design) @ problem.weights(design, is_used)
    # A large constant stands for the free intercept.
    kernel = 1e6 + 9 * codes @ codes.T + rbf_kernel(codes, gamma=1 / (2 * 0.7**2 * 2))
    train = np.repeat(is_used, 5)
    for penalty, own in zip(readout._PENALTIES[1:], found[1:], strict=True):
        oracle = KernelRidge(penalty, kernel="precomputed").fit(
            kernel[train][:, train], targets[train]
        )
        np.testing.assert_allclose(own, oracle.predict(kernel[:, train]), atol=0.01)


@pytest.mark.parametrize("count", [12, 50, 4000])
def test_a_label_gets_its_latent_and_its_own_units(count):
    truth, rows = 1000 - 40 * np.exp(2 * CODES[:, 2]), some_rows(count)
    found = naming.name(CODES, LATENTS, Label(rows, truth[rows]))
    assert found.scores["latent"] == 2 and found.scores["correlation"] == pytest.approx(-1)
    assert np.mean((found.values - truth) ** 2) < 0.02 * truth.var()


def test_the_stated_error_is_that_of_frames_without_labels():
    rng = np.random.default_rng(0)
    truth, rows = CODES[:, 0] + CODES[:, 3] + rng.normal(0, 0.2, 4000), some_rows(300)
    found = naming.name(CODES, LATENTS, Label(rows, truth[rows]))
    assert found.scores["latents"] == [0, 3]
    assert found.scores["error"] == pytest.approx(np.abs(found.values - truth).mean(), rel=0.15)


def test_classes_are_named():
    truth, rows = np.digitize(CODES[:, 1], [0.35, 0.65]), some_rows(60)
    found = naming.name(CODES, LATENTS, Label(rows, truth[rows], "abc"))
    assert found.scores["latent"] == 1 and np.mean(found.values == truth) > 0.9


def test_unrelated_labels_are_said_to_be_unpredictable_though_they_drift_slowly():
    passed = 0
    for seed in range(60):
        drift = np.random.default_rng(seed).normal(size=4000).cumsum()
        rows = some_rows([6, 20, 4000][seed % 3], seed)
        found = naming.name(CODES, LATENTS, Label(rows, drift[rows]))
        passed += found.values is not None
        assert ("can't predict" in found.finding) == (found.values is None)
    assert passed <= 3
    assert "needs 5" in naming.name(CODES, LATENTS, Label(rows[:4], drift[:4])).finding
    assert "same value" in naming.name(CODES, LATENTS, Label(rows, 0 * drift)).finding


@given(st.sets(st.integers(0, 500), min_size=5, max_size=80))
def test_stretches_are_five_and_unbroken(rows):
    found = readout.stretches(np.array(sorted(rows)))
    assert found[0] == 0 and found[-1] == 4 and set(np.diff(found)) <= {0, 1}
