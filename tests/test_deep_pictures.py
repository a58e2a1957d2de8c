"""Pictures of more than 8 bits, and transparent ones: one scale for all, kept with the model."""

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image
from support import INPUTS, SPOT, seen, served, served_files, write_images

from kerasgroup import datasets, workflows
from kerasgroup.errors import UsageError

pytestmark = pytest.mark.usefixtures("undrawn")
THERMAL = tifffile.imread(INPUTS / "thermal.tif")
QUICK = {"method": "ada_gvae", "steps": 1, "batch_size": 4, "image_size": 16}


def assert_shows_the_spot(pictures, where=...):
    pictures = pictures.reshape(SPOT.shape)
    assert len(np.unique(np.rint(255 * pictures))) > 100
    assert np.corrcoef(pictures[where].ravel(), SPOT[where].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("name", ["thermal.tif", "twelve_bit_hot_pixel.tif"])
def test_a_narrow_range_of_16_bits_keeps_its_levels(name):
    is_sound = tifffile.imread(INPUTS / name) < 65_535
    assert_shows_the_spot(seen(datasets.load(INPUTS / name, image_size=32)), is_sound)


@pytest.mark.parametrize(
    "values",
    [
        SPOT / 127.5 - 1,
        SPOT.astype(np.float32),
        SPOT.astype(np.uint16) * 257,
        SPOT.astype(np.int16) * 9 - 1000,
        SPOT / 20 + 290,
        SPOT.astype(np.int32) * 1000,
    ],
    ids=["-1..1", "0..255", "16 bits", "signed", "kelvin", "counts"],
)
def test_arrays_and_files_in_any_units_show_the_picture(values, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert_shows_the_spot(seen(datasets.load(values)))
    assert_shows_the_spot(seen(datasets.load(tmp_path / "a.tif", image_size=32)))


def test_16_bit_colour_in_a_ppm_file(tmp_path):
    colour = np.stack([THERMAL[0], THERMAL[1], THERMAL[2]], axis=-1)
    (tmp_path / "a.ppm").write_bytes(b"P6 32 32 65535\n" + colour.astype(">u2").tobytes())
    source = datasets.load(tmp_path / "a.ppm", image_size=32)
    np.testing.assert_array_equal(source.observations(np.arange(1))[0], colour)


@pytest.mark.parametrize("size", [32, 128])
@pytest.mark.parametrize(
    "fault", [np.s_[:, 3, 4], np.s_[:, :, 9], np.s_[:, :4, :4], np.s_[7], np.s_[2, 5:12, 5:12]]
)
@pytest.mark.parametrize("value", [0, 65535])
def test_hot_pixels_and_dropped_frames_do_not_set_the_range(fault, value, size, tmp_path):
    values = THERMAL.copy()
    values[fault] = value
    tifffile.imwrite(tmp_path / "a.tif", values)
    found = datasets.load(tmp_path / "a.tif", image_size=size).preprocessing.value_range
    assert found == pytest.approx((THERMAL.min(), THERMAL.max()), abs=30)


def test_a_small_bright_object_is_no_hot_pixel():
    frames = np.random.default_rng(0).normal(1000, 5, (50, 96, 96)).astype(np.uint16)
    for time, frame in enumerate(frames):
        frame[time : time + 3, 40:43] = 3000
    pictures = seen(datasets.load(frames))
    assert pictures.max() == 1 and np.quantile(pictures, 0.99) < 0.03


@pytest.fixture(scope="module")
def thermal_run(tmp_path_factory):
    return workflows.train(INPUTS / "thermal.tif", tmp_path_factory.mktemp("thermal"), **QUICK)


def test_encode_and_the_export_use_the_range_of_training(thermal_run, tmp_path):
    codes = workflows.encode(thermal_run)
    # Alone, this one would get a range of its own.
    folder = write_images(tmp_path / "dim", [np.minimum(THERMAL[0], 29_800), THERMAL[5]])
    write_images(tmp_path / "alone", [np.minimum(THERMAL[0], 29_800)])
    found = workflows.encode(thermal_run, folder)
    np.testing.assert_allclose(found[1], codes[5], atol=1e-5)
    np.testing.assert_allclose(
        workflows.encode(thermal_run, tmp_path / "alone"), found[:1], atol=1e-5
    )
    np.testing.assert_allclose(
        served_files(thermal_run, *sorted(folder.iterdir())), found, atol=1e-5
    )
    small = THERMAL.reshape(-1, 16, 2, 16, 2, 1).mean(axis=(2, 4), dtype=np.float32)
    np.testing.assert_allclose(served(thermal_run, images=small), codes, atol=1e-5)
    np.testing.assert_allclose(workflows.encode(thermal_run, THERMAL), codes, atol=1e-5)
    assert codes.std(axis=0).min() > 1e-4


def test_pictures_in_other_units_are_refused(thermal_run, finished_run, tmp_path):
    with pytest.raises(UsageError, match="8-bit pictures don't say"):
        workflows.encode(thermal_run, write_images(tmp_path / "shallow", SPOT[:2]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="8-bit pictures"):
        served_files(thermal_run, tmp_path / "shallow" / "0.png")
    with pytest.raises(UsageError, match="lie outside 294"):
        workflows.encode(thermal_run, THERMAL / 100)
    with pytest.raises(UsageError, match="only a few grey levels"):
        workflows.encode(finished_run, INPUTS / "thermal.tif")
    write_images(tmp_path / "shallow", THERMAL[:3], "deep{}.png")
    with pytest.raises(UsageError, match="only a few grey levels"):
        datasets.load(tmp_path / "shallow")


def test_a_model_of_full_range_16_bit_colour_takes_8_bit_pictures_too(tmp_path):
    colour = np.stack([SPOT, SPOT[::-1], 255 - SPOT], axis=-1)
    (tmp_path / "deep").mkdir()
    for number, frame in enumerate(colour.astype(np.uint16) * 257):
        (tmp_path / "deep" / f"{number}.png").write_bytes(imagecodecs.png_encode(frame))
    run = workflows.train(tmp_path / "deep", tmp_path / "run", **QUICK | {"image_size": 32})
    codes, shallow = workflows.encode(run), write_images(tmp_path / "shallow", colour)
    np.testing.assert_allclose(workflows.encode(run, shallow), codes, atol=1e-5)
    files = tmp_path / "deep" / "3.png", shallow / "3.png"
    np.testing.assert_allclose(served_files(run, *files), codes[[3, 3]], atol=1e-5)


@pytest.mark.parametrize("size", [None, 16])
def test_dim_floats_get_the_same_codes_everywhere(size, tmp_path):
    data = {"frames": SPOT / 255 / 200, "factors": SPOT[:, 0, :2] + np.arange(24)[:, None] / 50}
    run = workflows.train(data, tmp_path, **QUICK | {"image_size": size})
    codes = workflows.encode(run, data)
    assert len(np.unique(seen(datasets.load(data, image_size=size)))) > 100
    expected = workflows.evaluate(codes=save(tmp_path, codes), metrics="total_correlation")
    for subject in ({"run": run}, {"saved_model": run.saved_models})[: 1 if size else 2]:
        found = workflows.evaluate(**subject, data=data, metrics="total_correlation")
        assert found["total_correlation"] == pytest.approx(expected["total_correlation"], rel=1e-2)


def save(folder, codes):
    np.savez(folder / "codes.npz", codes=codes)
    return folder / "codes.npz"


def test_a_white_shape_on_nothing_shows():
    alpha = tifffile.imread(INPUTS / "white_on_clear.tif")[..., 3:]
    found = seen(datasets.load(INPUTS / "white_on_clear.tif", image_size=32))
    np.testing.assert_array_equal(found, alpha / 255)


@pytest.mark.parametrize(("inks", "background"), [((0, 90), 255), ((90, 255), 0), ((0, 255), 128)])
def test_one_background_shows_every_shape_in_training_and_serving(inks, background, tmp_path):
    frames = np.zeros((6, 16, 16, 4), np.uint8)
    for time, frame in enumerate(frames):
        frame[4:9, time : time + 5] = (*[inks[time > 3]] * 3, 255)
    folder = write_images(tmp_path / "frames", frames)
    expected = np.where(frames[..., 3:], frames[..., :1], background) / 255
    np.testing.assert_allclose(seen(datasets.load(folder, image_size=16)), expected, atol=1e-6)
    if background != 255:
        run = workflows.train(folder, tmp_path / "run", **QUICK)
        codes = workflows.encode(run)[:1]
        np.testing.assert_allclose(workflows.encode(run, folder / "0.png"), codes, atol=1e-5)
        np.testing.assert_allclose(served_files(run, folder / "0.png"), codes, atol=1e-5)


def test_a_one_is_white_only_in_a_picture_with_nothing_above_it(tmp_path):
    masks = (SPOT > 120).astype(np.uint8)
    run = workflows.train(masks * 255, tmp_path / "run", **QUICK | {"image_size": None})
    Image.fromarray(masks[0] * 255).save(jpeg := tmp_path / "a.jpg", quality=90)
    decoded = np.asarray(Image.open(jpeg))
    assert (decoded == 1).sum() > 20
    model = workflows.load_model(run)
    np.testing.assert_array_equal(model.encode(masks), model.encode(masks * 255))
    for found in (workflows.encode(run, jpeg), served_files(run, jpeg)):
        np.testing.assert_allclose(found, model.encode(decoded[None] / 255), atol=1e-5)
