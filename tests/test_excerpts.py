"""Choosing a region, a stretch and a rate of a video; and frames at their original size."""

import av
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import everything, served, served_files, write_images, write_video

from kerasgroup import datasets, workflows
from kerasgroup.datasets.readers import previews
from kerasgroup.errors import UsageError

CROP = (8, 4, 48, 32)
# 30 frames a second, then 10.
TIMES = np.r_[0:60, 60:180:3]


def moving_square(count):
    frames = np.random.default_rng(0).integers(40, 90, (1, 48, 80, 3), np.uint8).repeat(count, 0)
    for index, frame in enumerate(frames):
        frame[10 + index % 7 :, 8 + index // 3 :][:12, :12] = (250, 200, 30)
    return frames


def decoded(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """With key frames, and frames that are stored out of order."""
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    with av.open(str(path), "w") as container:
        options = {"crf": "12", "g": "16", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
        stream = container.add_stream("libx264", 30, options=options, width=80, height=48)
        for time, values in zip(TIMES, moving_square(len(TIMES)), strict=True):
            (frame := av.VideoFrame.from_ndarray(values, "rgb24")).pts = int(time)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def cropped_run(video, tmp_path_factory):
    options = {"crop": CROP, "start": 0.5, "end": 5, "fps": 15, "image_size": 16}
    out = tmp_path_factory.mktemp("cropped")
    return workflows.train(video, out, method="ada_gvae", steps=2, **options)


def test_frames_keep_their_times_and_inspect_says_what_was_recorded(video):
    np.testing.assert_allclose(datasets.load(video).seconds, TIMES / 30, atol=1e-6)
    said = "\n".join(workflows.inspect(video))
    assert "80x48 pixels" in said and "frames a second on average, 5.8 seconds" in said


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "libx264"), ("a.avi", "libx264"), ("a.mts", "libx264"), ("a.mpg", "mpeg2video")],
)
def test_time_starts_at_zero_in_any_container(name, codec, tmp_path):
    path = write_video(tmp_path / name, moving_square(40), codec=(codec, "yuv420p"))
    np.testing.assert_allclose(datasets.load(path).seconds, np.arange(40) / 30, atol=1e-3)
    part = datasets.load(path, start=0.5, fps=10)
    assert [part.name_of(row) for row in range(len(part))] == [
        f"{name}#{i}" for i in range(15, 40, 3)
    ]


@given(st.integers(0, 170), st.integers(4, 200), st.sampled_from([None, 30, 10, 7.5, 2]))
def test_an_excerpt_is_those_frames_of_the_whole(video, start, length, fps):
    whole = datasets.load(video, image_size=8)
    part = datasets.load(video, image_size=8, start=start / 30, end=(start + length) / 30, fps=fps)
    rows = np.flatnonzero((start <= TIMES) & (start + length > TIMES))
    rows = rows[np.unique((TIMES[rows] - start) * (fps or 30) // 30, return_index=True)[1]]
    np.testing.assert_array_equal(everything(part), whole.observations(rows))
    np.testing.assert_array_equal(part.seconds, whole.seconds[rows])
    assert list(map(part.name_of, range(len(part)))) == list(map(whole.name_of, rows))


def test_a_crop_is_that_region_of_the_upright_picture(video, tmp_path):
    region = decoded(video)[:, 4:36, 8:56]
    expected = np.floor(region.reshape(-1, 16, 2, 16, 3, 3).mean(axis=(2, 4)) + 0.5)
    np.testing.assert_array_equal(
        everything(datasets.load(video, crop="8,4,48,32", image_size=16)), expected
    )
    turned = write_video(tmp_path / "turned.mp4", moving_square(4), rotation=90)
    found = everything(datasets.load(turned, crop=(2, 50, 40, 20), image_size=(20, 40)))
    np.testing.assert_array_equal(found, np.rot90(decoded(turned), axes=(1, 2))[:, 50:70, 2:42])


def test_encode_applies_the_runs_choices_but_trims_no_other_video(cropped_run, video, tmp_path):
    settings = cropped_run.config()["settings"]
    assert [settings[name] for name in ("crop", "start", "end", "fps")] == [[*CROP], 0.5, 5, 15]
    own = workflows.encode(cropped_run)
    (moved := tmp_path / "moved.mp4").write_bytes(video.read_bytes())
    np.testing.assert_array_equal(workflows.encode(cropped_run, moved), own)
    assert len(own) == 23 + 29 and len(workflows.encode(cropped_run, start=0, end=9, fps=30)) == 100
    assert (
        len(workflows.encode(cropped_run, write_video(tmp_path / "b.mp4", moving_square(20)))) == 10
    )
    with pytest.raises(UsageError, match=r"fps was 15\.0, now None"):
        workflows.train(video, cropped_run, crop=CROP, start=0.5, end=5, image_size=16, steps=2)


def test_every_way_in_applies_the_crop(cropped_run, video, tmp_path):
    frames = decoded(video)[::9]
    expected = workflows.encode(cropped_run, start=0, end=9, fps=30)[::9]
    assert np.ptp(expected, axis=0).min() > 1e-3
    model = workflows.load_model(cropped_run)
    session = onnxruntime.InferenceSession(workflows.export(cropped_run, format="onnx"))
    ways = [
        model.encode,
        lambda batch: session.run(["mean"], {"images": batch})[0],
        lambda batch: served(cropped_run, "encode_frames", images=batch),
        lambda batch: workflows.encode(cropped_run, {"images": batch}),
    ]
    ready = everything(datasets.load(video, crop=CROP, image_size=16))[::9]
    for way in ways:
        for batch in (frames, frames.repeat(2, 1).repeat(2, 2), ready):
            np.testing.assert_allclose(way(batch), expected, atol=1e-5)
        with pytest.raises(Exception, match="proportions"):
            way(frames[:, :, :48])
    files = sorted(write_images(tmp_path / "frames", frames, "{:02}.png").iterdir())
    np.testing.assert_allclose(served_files(cropped_run, *files), expected, atol=1e-5)
    np.testing.assert_allclose(workflows.encode(cropped_run, files[0].parent), expected, atol=1e-5)
    np.testing.assert_allclose(model.encode(tf.constant(frames / 255)), expected, atol=1e-5)
    with pytest.raises(UsageError, match="The model's crop is"):
        workflows.encode(cropped_run, datasets.load(video, image_size=16))
    with pytest.raises(UsageError, match="Expected a batch"):
        model.encode(frames[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": "0,0,81,48"}, "does not lie within a picture 80 wide and 48 high"),
        ({"crop": "1,2,3"}, "X,Y,WIDTH,HEIGHT"),
        ({"crop": "0,0,0,9"}, "WIDTH of crop"),
        ({"crop": CROP, "image_size": "48x80"}, "another --image_size"),
        ({"start": "1:00"}, r"It lasts 5\.8"),
        ({"start": 3, "end": 2}, "after start"),
        ({"start": "soon"}, "as 1:30"),
        ({"fps": 0}, "above 0"),
        ({"columns": "x"}, "for tables of numbers"),
    ],
)
def test_a_mistaken_choice_is_named(options, message, video):
    with pytest.raises(UsageError, match=message):
        datasets.load(video, **options)


@pytest.mark.parametrize("data", ["rooms", np.zeros((9, 8, 8, 3), np.uint8)])
def test_other_data_refuses_a_crop(data):
    with pytest.raises(UsageError, match="crop is for videos and image files"):
        datasets.load(data, crop=CROP)


@pytest.mark.usefixtures("unpublished")
def test_new_footage_is_read_as_the_earlier_was(cropped_run, video, tmp_path):
    later = workflows.train(video, tmp_path, init_from=cropped_run, start=0, steps=1)
    settings = later.config()["settings"]
    assert (settings["crop"], settings["fps"], settings["image_size"]) == (
        [8, 4, 48, 32],
        15,
        [16, 16],
    )
    assert len(workflows.encode(later)) == len(everything(datasets.load(video, end=5, fps=15)))


@pytest.mark.parametrize("kind", ["video", "folder", "animation"])
def test_previews_show_the_crop_of_the_very_frames(kind, video, tmp_path):
    frames = decoded(video)
    data, options = video, {"start": 1.1, "fps": 10}
    if kind != "video":
        data, options = write_images(tmp_path / "frames", frames), {}
    if kind == "animation":
        first, *others = map(Image.fromarray, frames)
        first.save(data := tmp_path / "a.png", save_all=True, append_images=others)
    source = datasets.load(data, crop=CROP, image_size=8, **options)
    rows = np.array([0, 5, 6, 30])
    numbers = source.origins.frame[rows] if kind == "video" else rows
    found = list(previews.of(source, rows, source.preprocessing, 99))
    np.testing.assert_array_equal(found, frames[numbers, 4:36, 8:56])
