"""Files of several pictures give the frames that their own viewers show."""

import shutil

import av
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import INPUTS, SPOT, add_video, encode_video, everything, write_images, write_video

from kerasgroup import datasets
from kerasgroup.errors import UsageError

LOSSLESS = ("ffv1", "gray")


def frames_of(path, size=32):
    return everything(datasets.load(path, image_size=size)).squeeze()


def lengths(path):
    return np.bincount(datasets.load(path, image_size=32).clips).tolist()


def test_a_stacks_channels_are_channels():
    expected = np.moveaxis(tifffile.imread(INPUTS / "two_channels.tif"), 1, -1)
    assert expected.shape == (24, 32, 32, 2)
    np.testing.assert_array_equal(frames_of(INPUTS / "two_channels.tif"), expected)


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZCTYX"])
def test_each_depth_of_a_stack_is_a_clip_in_time(axes, tmp_path):
    stack = SPOT.reshape(3, 4, 2, 32, 32)
    stored = stack.transpose(["ZTCYX".index(axis) for axis in axes])
    options = {"metadata": {"axes": axes}, "photometric": "minisblack"}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stored, **options)
    assert lengths(path) == [4, 4, 4]
    np.testing.assert_array_equal(frames_of(path), np.moveaxis(stack, 2, -1).reshape(12, 32, 32, 2))


def test_unnamed_axes_that_may_be_channels_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SPOT.reshape(12, 2, 32, 32))
    with pytest.raises(UsageError, match="which channels"):
        datasets.load(tmp_path / "a.tif")


def test_a_long_imagej_file_that_lists_one_page_gives_them_all(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SPOT, imagej=True, truncate=True, metadata={"axes": "TYX"})
    np.testing.assert_array_equal(frames_of(tmp_path / "a.tif"), SPOT)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "lzw"}])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_cut_stack_is_refused(options, share, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", SPOT, **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UsageError, match=r"image .*a\.tif"):
        datasets.load(path)


def test_previews_are_no_frames(tmp_path):
    source = datasets.load(INPUTS / "with_previews", image_size=32)
    assert np.bincount(source.clips).tolist() == [6]
    expected = [tifffile.imread(INPUTS / "with_previews" / f"{n}.tif") for n in range(6)]
    np.testing.assert_array_equal(everything(source)[..., 0], expected)
    with tifffile.TiffWriter(tmp_path / "unmarked.tif") as writer:
        for frame in SPOT:
            writer.write(frame)
            writer.write(frame[::4, ::4])
    np.testing.assert_array_equal(frames_of(tmp_path / "unmarked.tif"), SPOT)
    assert lengths(tmp_path / "unmarked.tif") == [24]


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "YCbCr", "RGB"])
def test_each_kind_of_tiff_page_looks_as_pillow_shows_it(mode, tmp_path):
    colour = np.stack([SPOT[0], SPOT[9], SPOT[20]], axis=-1)
    compression = "jpeg" if mode == "YCbCr" else "tiff_lzw"
    Image.fromarray(colour).convert(mode).save(tmp_path / "a.tif", compression=compression)
    expected = np.asarray(Image.open(tmp_path / "a.tif").convert("RGB"))
    found = everything(datasets.load(tmp_path / "a.tif", image_size=32))[0]
    np.testing.assert_array_equal(np.broadcast_to(found, expected.shape), expected)


def test_an_animated_png_is_a_clip():
    np.testing.assert_array_equal(frames_of(INPUTS / "animated.png"), SPOT)


def test_a_title_in_another_encoding_does_no_harm():
    assert np.abs(frames_of(INPUTS / "latin1_title.avi") - SPOT.astype(int)).mean() < 3


def test_a_mirrored_video_is_mirrored():
    assert np.abs(frames_of(INPUTS / "mirrored.mp4") - SPOT[:, :, ::-1].astype(int)).mean() < 3


@pytest.mark.parametrize("ending", ["mkv", "avi", "mov"])
def test_a_cut_video_is_refused(ending, tmp_path):
    with pytest.raises(UsageError, match="cut short after 91 frames"):
        datasets.load(INPUTS / "cut_short.mkv")
    options = {"movflags": "faststart"} if ending == "mov" else {"codec": LOSSLESS}
    path = write_video(tmp_path / f"a.{ending}", SPOT, **options)
    assert lengths(path) == [24]
    with av.open(str(path)) as container:
        start = list(container.demux())[15].pos
    # Between two frames, where nothing is half there.
    path.write_bytes(path.read_bytes()[: start - {"mkv": 3, "avi": 8, "mov": 0}[ending]])
    with pytest.raises(UsageError, match="cut short"):
        datasets.load(path)


def test_sound_that_outlasts_the_picture_is_no_cut(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        film, sound = add_video(container, SPOT, *LOSSLESS), container.add_stream("pcm_s16le", 8000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.int16), "s16", "stereo")
        silence.sample_rate, silence.pts = 8000, 0
        container.start_encoding()
        container.mux([*encode_video(film, SPOT), *sound.encode(silence), *sound.encode()])
    assert lengths(tmp_path / "a.mkv") == [24]


@pytest.mark.parametrize("ending", ["mkv", "mp4", "avi"])
def test_a_hole_in_time_ends_a_clip(ending, tmp_path):
    times = np.arange(24) + 9 * (np.arange(24) >= 10)
    assert lengths(write_video(tmp_path / f"a.{ending}", SPOT, times=times)) == [
        10,
        14,
    ]


def test_a_varying_rate_is_no_hole(tmp_path):
    times = np.random.default_rng(0).integers(1, 4, 24).cumsum()
    assert lengths(write_video(tmp_path / "a.mkv", SPOT, times=times, codec=LOSSLESS)) == [24]


@pytest.mark.parametrize("ending", ["mkv", "mts", "avi"])
def test_bytes_lost_in_the_middle_never_join_two_frames(ending, tmp_path):
    counting = np.arange(240, dtype=np.uint8)[:, None, None] + np.zeros((32, 32), np.uint8)
    counting[:, 16:] = np.random.default_rng(0).integers(256, size=(240, 16, 32))
    codec = ("mpeg2video", "yuv420p") if ending == "mts" else LOSSLESS
    options = {"cluster_time_limit": "300"} if ending == "mkv" else {}
    path = write_video(tmp_path / f"a.{ending}", counting, codec=codec, **options)
    content, middle = bytearray(path.read_bytes()), path.stat().st_size // 2
    content[middle : middle + middle // 5] = bytes(middle // 5)
    path.write_bytes(content)
    try:
        source = datasets.load(path, image_size=32)
    except UsageError as error:
        assert f"a.{ending}" in str(error)
    else:
        steps = np.diff(everything(source)[:, :8].mean(axis=(1, 2, 3)))
        assert np.abs(steps).max() > 10
        assert np.abs(steps[np.diff(source.clips) == 0] - 1).max() < 3


def test_missing_files_in_a_numbered_run_end_a_clip(tmp_path):
    write_images(tmp_path, SPOT, "frame_{:04}.png")
    for number in (10, 11, 12):
        (tmp_path / f"frame_{number:04}.png").unlink()
    assert lengths(tmp_path) == [10, 11]


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_a_cover_picture_is_not_the_film(ending, tmp_path):
    with av.open(str(tmp_path / f"a.{ending}"), "w") as container:
        cover, film = (
            add_video(container, SPOT[:1], "mjpeg", "yuvj420p"),
            add_video(container, SPOT),
        )
        container.mux([*encode_video(cover, SPOT[:1]), *encode_video(film, SPOT)])
    assert np.abs(frames_of(tmp_path / f"a.{ending}") - SPOT.astype(int)).mean() < 2


def test_a_cut_ends_a_clip(tmp_path):
    source = datasets.load(INPUTS / "thirty_shots.mp4", image_size=32)
    assert np.bincount(source.clips).tolist() == [48] * 30
    frames = everything(source)[30:150, ..., 0]
    for same in (frames, frames // 4 + 90, frames / 9 + 270, write_images(tmp_path, frames)):
        assert np.bincount(datasets.load(same).clips).tolist() == [18, 48, 48, 6]


def test_quick_movement_and_frequent_jumps_are_no_cuts():
    rng = np.random.default_rng(0)
    scene = rng.integers(256, size=(32, 400), dtype=np.uint8)
    starts = np.cumsum(np.repeat([0, 5, 0, 1], 25))
    panning = np.stack([scene[:, start : start + 32] for start in starts])
    lights = np.repeat(rng.integers(100, size=60), rng.integers(1, 5, 60)).astype(np.uint8)
    for frames in (panning, SPOT[np.arange(len(lights)) // 8] // 2 + lights[:, None, None]):
        assert not datasets.load(frames).clips.any()


def test_draws_spread_over_a_clip_of_low_contrast():
    frames = np.load(INPUTS / "low_contrast.npz")["frames"]
    # Told that it is one clip, the reader looks for no cut.
    for data in (INPUTS / "low_contrast.npz", {"frames": frames, "clips": np.zeros(400)}):
        drawn = datasets.batches(datasets.load(data), batch_size=20_000).rows_at(0)["first"]
        assert np.bincount(drawn).max() < 0.01 * len(drawn)


def test_stillness_is_judged_by_the_datas_own_contrast():
    frames = np.concatenate([np.repeat(SPOT[:1], 300, axis=0), SPOT, SPOT[::-1]]) / 255
    frames += np.random.default_rng(0).normal(0, 0.002, frames.shape)
    for shown in (frames, 0.4 + frames / 20):
        drawn = datasets.batches(datasets.load(shown), batch_size=5000).rows_at(0)["first"]
        assert np.mean(drawn >= 300) > 0.8


def test_a_folder_with_a_config_and_a_lock_of_its_own_is_read(tmp_path):
    shutil.copytree(INPUTS / "decimal_names", tmp_path / "clip")
    (tmp_path / "clip" / "config.json").write_text('{"camera": 2}')
    (tmp_path / "clip" / ".lock").touch()
    assert lengths(tmp_path) == [8]
