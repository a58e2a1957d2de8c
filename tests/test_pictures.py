"""Videos and folders of images, as people have them."""

import csv
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import everything, small_grid, write_images, write_video

from kerasgroup import datasets, workflows
from kerasgroup.datasets.readers import decoding
from kerasgroup.errors import UsageError
from kerasgroup.preprocessing import pixels

IMAGES, _ = small_grid()
SIDES = st.integers(1, 24)


def moving_bar(count, height=16, width=16):
    frames = np.full((count, height, width, 3), (20, 60, 90), np.uint8)
    for time, frame in enumerate(frames):
        frame[: height // 2, time % width] = 240
    return frames


@given(SIDES, SIDES, SIDES, SIDES, st.integers(0, 99))
def test_resizing_takes_the_mean_of_each_area(height, width, new_height, new_width, seed):
    image = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    fine = image.repeat(new_height, 0).repeat(new_width, 1)
    means = fine.reshape(new_height, height, new_width, width, 3).mean(axis=(1, 3))
    np.testing.assert_array_equal(pixels.resize(image, (new_height, new_width)), (means + 0.5) // 1)


def test_every_kind_of_image_reads_as_it_looks(tmp_path):
    grey = np.arange(64, dtype=np.uint8).reshape(8, 8) * 4
    plain = Image.fromarray(grey)
    turned = Image.Exif()
    turned[0x0112] = 6
    plain.save(tmp_path / "é 1.PNG")
    plain.resize((24, 24), Image.Resampling.NEAREST).save(tmp_path / "é 2.bmp")
    plain.convert("RGBA").save(tmp_path / "É 3.png")
    plain.convert("P").save(tmp_path / "é 4.gif")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "é 10.png")
    Image.fromarray(np.rot90(grey)).save(tmp_path / "é 11.JPG", exif=turned, quality=100)
    Image.fromarray(np.rot90(grey)).save(tmp_path / "é 12.tif", exif=turned)
    Image.new("RGBA", (5, 5)).save(tmp_path / "é 100.png")
    for stray in (".DS_Store", "._é 1.PNG", "notes.txt"):
        (tmp_path / stray).write_text("not a picture")
    source = datasets.load(tmp_path, image_size=8)
    assert [source.name_of(row)[2:-4] for row in range(8)] == [*"1234", "10", "11", "12", "100"]
    images = everything(source)
    assert images.shape == (8, 8, 8, 1)
    np.testing.assert_allclose(images[:7, ..., 0], np.stack([grey] * 7), atol=1)
    assert (images[7] == 255).all()
    assert source.notes == ["Files that were not read: 1 .txt."]


def test_videos_and_folders_are_clips(tmp_path):
    frames = moving_bar(12)
    write_images(tmp_path / "clip 2", frames[:5])
    write_video(tmp_path / "clip 10.MP4", frames)
    first, *rest = map(Image.fromarray, frames[:3])
    first.save(tmp_path / "clip 11.tif", save_all=True, append_images=rest)
    (tmp_path / "clip 2" / "loop").symlink_to(tmp_path)
    source = datasets.load(tmp_path, image_size=16)
    assert np.bincount(source.clips).tolist() == [5, 12, 3]
    assert [source.name_of(row) for row in (4, 6)] == ["clip 2/4.png", "clip 10.MP4#1"]
    expected = np.concatenate([frames[:5], frames, frames[:3]])
    assert np.abs(everything(source) - expected.astype(int)).mean() < 2


def test_a_phones_video_is_turned_upright(tmp_path):
    frames = moving_bar(4, 16, 32)
    source = datasets.load(write_video(tmp_path / "a.mov", frames, 90), image_size="32x16")
    assert np.abs(everything(source) - np.rot90(frames, axes=(1, 2)).astype(int)).mean() < 2


def test_the_cache_is_used_until_a_file_changes(tmp_path, monkeypatch):
    folder = write_images(tmp_path, IMAGES[:3])
    before = datasets.load(folder).fingerprint
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "image_blocks", None)
        assert datasets.load(folder).fingerprint == before
    state = (folder / "0.png").stat()
    Image.fromarray(IMAGES[7]).save(folder / "0.png")
    os.utime(folder / "0.png", ns=(state.st_atime_ns, state.st_mtime_ns))
    assert datasets.load(folder).fingerprint != before
    (folder / "2.png").unlink()
    assert len(datasets.load(folder)) == 2


def test_damage_is_named(tmp_path):
    folder = write_images(tmp_path / "frames", IMAGES[:3])
    (folder / "1.png").write_bytes((folder / "1.png").read_bytes()[:60])
    with pytest.raises(UsageError, match=r"image .*1\.png"):
        datasets.load(folder)
    noise = np.random.default_rng(0).integers(256, size=(30, 32, 32, 3), dtype=np.uint8)
    for layout in ("faststart", "0"):
        video = write_video(tmp_path / "cut.mp4", noise, movflags=layout)
        video.write_bytes(video.read_bytes()[:30_000])
        with pytest.raises(UsageError, match=r"video .*cut\.mp4"):
            datasets.load(video)
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="no images or videos"):
        datasets.load(tmp_path / "empty")


def test_a_video_goes_through_every_command(command, tmp_path):
    write_video(tmp_path / "walk.mp4", moving_bar(130, 32, 48))
    flags = ["--data=walk.mp4", "--gap=2", "--image_size=16"]
    assert "Pairs held out for evaluation: 19" in command("inspect", *flags)
    assert (tmp_path / "pairs.png").stat().st_size > 1000
    command("train", *flags, "--out=own", "--steps=3")
    settings = json.loads((tmp_path / "own" / "config.json").read_text())["settings"]
    assert (settings["image_size"], settings["gap"], settings["k"]) == ([16, 16], 2, None)
    assert settings["method"] == "sparse_motion"
    verdict = json.loads((tmp_path / "own" / "verdict.json").read_text())
    assert list(verdict["measures"]) == ["model", "pca", "sfa"]
    assert f"Verdict: {verdict['verdict']}. " in command("evaluate", "--run=own")
    scores = json.loads((tmp_path / "own" / "scores.json").read_text())["scores"]
    assert list(scores) == ["selection_loss", "active_latents", "changed_latents"]
    assert sum(scores["changed_latents"]["share_of_pairs_by_count"]) == pytest.approx(1)

    grey = moving_bar(2, 20, 30)[..., 0]
    write_images(tmp_path / "new", grey, "=cmd{}.png")
    command("encode", "--run=own", "--data=new", "--out=codes.csv")
    with open("codes.csv") as stream:
        _, *rows = csv.reader(stream)
    assert [row[0] for row in rows] == ["'=cmd0.png", "'=cmd1.png"]
    resized = [pixels.resize(image[..., None].repeat(3, -1), (16, 16)) for image in grey]
    expected = workflows.load_model("own").encode(np.stack(resized))
    np.testing.assert_allclose(np.float32([row[1:] for row in rows]), expected, atol=1e-6)
    np.testing.assert_allclose(workflows.encode("own", grey), expected, atol=1e-6)

    for arguments, message in {
        "train --data=walk.mp4 --out=no --k=1": "k means nothing",
        "train --data=walk.mp4 --out=no --method=gvae": "which factor changed",
        "train --data=walk.mp4 --out=no --gap=130": "no two frames 130 apart",
        "train --data=walk.mp4 --out=own --gap=2": "image_size was",
        "train --data=grid.npz --out=no --gap=1": "gap means nothing",
        "train --data=rooms --out=no --image_size=32": "always 64",
        "inspect --data=new --out=new/pairs.png": "add a frame",
        "prepare --data=walk.mp4 --source=new": "go with a benchmark",
    }.items():
        with pytest.raises(SystemExit, match=message):
            command(*arguments.split())
