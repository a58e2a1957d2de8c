"""Random sequences, written in every form and read back; and the same codes by every way in."""

import datetime

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin
from support import INPUTS, everything, served_files, write_images, write_video

from kerasgroup import datasets, workflows
from kerasgroup.errors import UsageError

SIZE = (16, 24)
# How the picture is stored for each EXIF orientation, from the standard's own table.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: np.rot90(a, 2),
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
NEW_YEAR = datetime.date(2025, 12, 29)
NAMINGS = {
    "plain": lambda n: f"{7 + n}",
    "padded": lambda n: f"Frame {n:04}",
    "decimal": lambda n: f"t_{n / 8:g}s",
    "decimal comma": lambda n: f"t {n / 4:g}".replace(".", ","),
    "fixed point": lambda n: f"t={9.8 + n / 10:.2f}",
    "negative": lambda n: f"angle_{5 * n - 12}",
    "hyphen": lambda n: f"cam-2-{8 + n}",
    "exponent": lambda n: f"dose_{10.0 ** (n - 6)}",
    "two counters": lambda n: f"scene1.{(1, 2, 9, 10, 11, 20)[n]}",
    "day first": lambda n: f"{NEW_YEAR + datetime.timedelta(n):%d.%m.%Y}",
    "month first": lambda n: f"shot {NEW_YEAR + datetime.timedelta(n):%m-%d-%Y}",
    "copies": lambda n: f"photo ({n})" if n else "photo",
}
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description {}</rdf:Description></x:xmpmeta>'


def sequence(seed, dtype, colour):
    """Six smooth pictures, which lossy formats keep too."""
    rng = np.random.default_rng(seed)
    coarse = rng.random((6, 2, 3, 3 if colour else 1))
    rows, columns = (
        np.linspace(0, n - 1, side)[:, None] for n, side in zip((2, 3), SIZE, strict=True)
    )
    weights = [np.maximum(0, 1 - np.abs(at - np.arange(n))) for at, n in ((rows, 2), (columns, 3))]
    smooth = np.einsum("ya,xb,tabc->tyxc", *weights, coarse)
    scale, offset = {"uint8": (255, 0), "uint16": (4000, 20_000), "int16": (900, -500)}.get(
        dtype, (7, 290)
    )
    values = (smooth * scale + offset).astype(dtype)
    return values if colour else values[..., 0]


def exif(orientation):
    (tags := Image.Exif())[0x0112] = orientation
    tags.endian = "<>"[orientation % 2]
    return tags.tobytes()


def xmp(orientation):
    forms = ('tiff:Orientation="{}">', "><tiff:Orientation>{}</tiff:Orientation>")
    return XMP.format(forms[orientation % 2].format(orientation))


def write_still(path, form, frame, orientation):
    stored = np.ascontiguousarray(STORED[orientation](frame))
    if form == "tif":
        tags = [(0x0112, "H", 1, orientation)]
        photometric = "rgb" if frame.ndim == 3 else None
        tifffile.imwrite(path, stored, extratags=tags, photometric=photometric, compression="zlib")
    elif frame.dtype == np.uint16 and frame.ndim == 3:
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(frame)))
    elif form == "xmp.png":
        (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xmp(orientation))
        Image.fromarray(stored).save(path, pnginfo=text)
    elif form in ("bmp", "ppm"):
        Image.fromarray(frame).save(path)
    elif form == "heic":
        image = pillow_heif.from_pillow(Image.fromarray(stored))
        image.save(path, quality=-1, chroma=444, exif=exif(orientation))
    else:
        turn = (
            {"xmp": xmp(orientation).encode()} if form == "xmp.jpg" else {"exif": exif(orientation)}
        )
        subsampling = "4:4:4" if form == "avif" else 0
        Image.fromarray(stored).save(
            path, quality=100, lossless=True, subsampling=subsampling, **turn
        )


def write_stills(folder, form, frames, orientation, naming):
    paths = [folder / f"{NAMINGS[naming](n)}.{form.split('.')[-1]}" for n in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        write_still(path, form, frame, orientation)
    return paths


def assert_reads_as(path, frames, tolerance):
    source = datasets.load(path, image_size=SIZE)
    found, expected = everything(source).astype(float), frames.reshape(6, *SIZE, -1)
    assert len(found) == 6
    assert np.abs(found - expected).max() <= tolerance
    assert not source.clips.any()


STILLS = [
    *((form, "uint8", 0) for form in ("png", "xmp.png", "tif", "bmp", "ppm", "webp")),
    *((form, "uint8", 4) for form in ("jpg", "xmp.jpg", "avif", "heic")),
    *((form, "uint16", 0) for form in ("png", "tif")),
    *(("tif", dtype, 1e-4) for dtype in ("int16", "float32", "float64")),
]
VARIED = {
    "seed": st.integers(0, 999),
    "colour": st.booleans(),
    "orientation": st.sampled_from(list(STORED)),
}


@pytest.mark.parametrize(("form", "dtype", "tolerance"), STILLS)
@settings(max_examples=12)
@given(**VARIED, naming=st.sampled_from(list(NAMINGS)))
def test_folders(tmp_path_factory, form, dtype, tolerance, seed, colour, orientation, naming):
    folder, frames = tmp_path_factory.mktemp("stills"), sequence(seed, dtype, colour)
    write_stills(folder, form, frames, orientation, naming)
    assert_reads_as(folder, frames, tolerance)


@pytest.mark.parametrize("naming", NAMINGS)
def test_every_naming_scheme(naming, tmp_path):
    paths = write_stills(tmp_path, "png", sequence(0, "uint8", False), 1, naming)
    assert list(map(datasets.load(tmp_path).name_of, range(6))) == [path.name for path in paths]


def test_decimals_in_names_are_numbers():
    names = map(datasets.load(INPUTS / "decimal_names").name_of, range(8))
    assert [float(name[6:-4]) for name in names] == [step / 4 for step in range(8)]


@pytest.mark.parametrize("names", [("1.2", "1.9", "1.10"), ("01-02-2026", "02-01-2026")])
def test_names_with_two_orders_are_refused(names, tmp_path):
    for name in names:
        Image.new("L", (8, 8)).save(tmp_path / f"{name}.png")
    with pytest.raises(UsageError, match="come in either order"):
        datasets.load(tmp_path)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@given(**VARIED, form=st.sampled_from(["plain", "big", "ome", "planes", "tiles", "one by one"]))
def test_tiff_stacks(tmp_path_factory, dtype, seed, colour, orientation, form):
    path, frames = tmp_path_factory.mktemp("stack") / "a.tif", sequence(seed, dtype, colour)
    stored = np.stack([STORED[orientation](frame) for frame in frames])
    options = {"photometric": "rgb" if colour else "minisblack"}
    options |= {"extratags": [(0x0112, "H", 1, orientation, False)]}
    if form == "planes" and colour:
        stored, options["planarconfig"] = np.moveaxis(stored, 3, 1), "separate"
    options |= {"tile": (16, 16), "compression": "lzw"} if form == "tiles" else {}
    options |= {"metadata": {"axes": "TYXS" if colour else "TYX"}} if form == "ome" else {}
    with tifffile.TiffWriter(
        path, bigtiff=form == "big", byteorder="<>"[seed % 2], ome=form == "ome"
    ) as file:
        for part in stored if form == "one by one" else [stored]:
            file.write(part, **options)
    assert_reads_as(path, frames, 1e-4)


@pytest.mark.parametrize("ending", ["png", "webp", "gif", "tif", "avif"])
@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_animations(tmp_path_factory, ending, seed):
    path, frames = tmp_path_factory.mktemp("film") / f"a.{ending}", sequence(seed, "uint8", False)
    first, *rest = map(Image.fromarray, frames)
    quality = {} if ending == "tif" else {"lossless": True, "quality": 100}
    first.save(path, save_all=True, append_images=rest, **quality)
    assert_reads_as(path, frames, 2 if ending == "avif" else 0)


@pytest.mark.parametrize(
    ("ending", "codec", "dtype", "tolerance"),
    [
        ("mp4", ("libx264", "yuv444p"), "uint8", 14),
        ("mov", ("libx264", "yuv444p10le"), "uint8", 14),
        ("mov", ("qtrle", "rgb24"), "uint8", 0),
        ("mkv", ("ffv1", "bgr0"), "uint8", 0),
        ("avi", ("ffv1", "bgr0"), "uint8", 0),
        ("mkv", ("ffv1", "gray16le"), "uint16", 0),
        ("avi", ("ffv1", "gbrp16le"), "uint16", 0),
    ],
)
@settings(max_examples=10)
@given(seed=st.integers(0, 999), turns=st.integers(0, 3), mirror=st.booleans())
def test_videos(tmp_path_factory, ending, codec, dtype, tolerance, seed, turns, mirror):
    turns, mirror = (0, False) if ending == "avi" else (turns, mirror)
    frames = sequence(seed, dtype, "gray" not in codec[1])
    stored = np.rot90(frames[:, :, ::-1] if mirror else frames, -turns, axes=(1, 2))
    path = tmp_path_factory.mktemp("video") / f"a.{ending}"
    assert_reads_as(write_video(path, stored, 90 * turns, mirror, codec=codec), frames, tolerance)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By type: a run on wide pictures that are stretched to a square, and its model."""
    trained = {}
    for dtype in ("uint8", "uint16"):
        folder = tmp_path_factory.mktemp(dtype)
        write_stills(folder, "png", sequence(0, dtype, True), 1, "plain")
        options = {"method": "ada_gvae", "steps": 1, "batch_size": 4, "image_size": 16}
        trained[dtype] = workflows.train(folder, folder / "run", **options)
    return trained


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_training_encode_and_encode_bytes_agree(runs, dtype, tmp_path):
    forms = [form for form, own, _ in STILLS if own == dtype and form.endswith(("png", "jpg"))]
    paths = []
    for form in forms:
        for orientation in STORED:
            (folder := tmp_path / f"{len(paths)}").mkdir()
            frames = sequence(len(paths), dtype, colour=orientation % 3 > 0)[:2]
            paths += write_stills(folder, form, frames, orientation, "decimal")
    in_training = everything(datasets.load(tmp_path, image_size=16))
    expected = workflows.load_model(runs[dtype]).encode(in_training)
    assert len(np.unique(expected.round(4), axis=0)) == len(paths)
    np.testing.assert_allclose(workflows.encode(runs[dtype], tmp_path), expected, atol=1e-5)
    np.testing.assert_allclose(served_files(runs[dtype], *paths), expected, atol=1e-5)


def disc(height, width):
    y, x = np.indices((height, width))
    inside = np.hypot(y - height / 2 + 0.5, x - width / 2 + 0.5) < 0.4 * min(height, width)
    return np.where(inside, 200, 30).astype(np.uint8)


def test_other_shapes_are_padded_to_the_proportions_of_training(runs, tmp_path):
    pictures = [disc(96, 72), disc(48, 54), disc(48, 144)]
    margins = [((0, 0), (36, 36)), ((0, 0), (9, 9)), ((24, 24), (0, 0))]
    padded = [np.pad(*each, constant_values=30) for each in zip(pictures, margins, strict=True)]
    run, folder = runs["uint8"], write_images(tmp_path / "own", pictures)
    assert run.config()["proportions"] == 1.5
    codes = workflows.encode(run, folder)
    by_hand = workflows.encode(run, write_images(tmp_path / "padded", padded))
    np.testing.assert_allclose(codes, by_hand, atol=1e-5)
    np.testing.assert_allclose(served_files(run, *sorted(folder.iterdir())), codes, atol=1e-5)
    np.testing.assert_allclose(workflows.encode(run, pictures[0][None]), codes[:1], atol=1e-5)


def test_a_circle_has_one_shape_in_all_of_the_training_data(tmp_path):
    write_images(tmp_path, [disc(90, 160), disc(160, 90), disc(90, 160), disc(50, 50)])
    inside = everything(datasets.load(tmp_path))[..., 0] > 115
    shapes = inside.any(axis=2).sum(axis=1) / inside.any(axis=1).sum(axis=1)
    np.testing.assert_allclose(shapes, 160 / 90, rtol=0.08)
