"""Each benchmark's files, checksums, factors and credit."""

import dataclasses
from typing import NamedTuple

from kerasgroup.datasets.benchmarks import parsers


class File(NamedTuple):
    """A published file. `url` is None if it must be fetched by hand.

    Attributes:
        checksums: each `algorithm:hex`; a file may match any. None may be known.
        other_names: those of equivalent files that a user may have.
    """

    name: str
    url: str | None
    checksums: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A published dataset.

    Attributes:
        factors: the number of values of each, slowest axis first.
        variants: how many images show each combination of factors.
        digest: the SHA-256 that `read` reports for the genuine pixels.
        name_pattern: what a file's name must match where nothing else tells variants apart.
    """

    files: tuple[File, ...]
    read: parsers.Reader
    factors: dict[str, int]
    channels: int
    homepage: str
    credit: str
    variants: int = 1
    digest: str | None = None
    name_pattern: str | None = None


_DSPRITES = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64"
_NORB = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/"
_NORB_SPLITS = {"training": "5x46789x9x18x6x2x96x96", "testing": "5x01235x9x18x6x2x96x96"}
# As published, and after gunzip.
_NORB_SHA256 = {
    ("training", "dat"): (
        "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
        "4813bf104d229583fea8ed57fdc3e9258c927b8dfb43d75412e854a7a9588067",
    ),
    ("training", "cat"): (
        "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa",
        "591ed90c090cb6724593e8de28180bd602095ee8ec82bd1a5ca30b488cd1d06e",
    ),
    ("training", "info"): (
        "de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32",
        "6b4075d3800ba0c6fa8c46a02f672572abe7b93f7ed82fb7668354a99ef03306",
    ),
    ("testing", "dat"): (
        "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
        "2b1de646c57ffdc259b8fb973a6453e90915248a8fdb4d9df948786bdae72b34",
    ),
    ("testing", "cat"): (
        "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff",
        "591ed90c090cb6724593e8de28180bd602095ee8ec82bd1a5ca30b488cd1d06e",
    ),
    ("testing", "info"): (
        "16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2",
        "318f817236b7c97af03cd90e07a9cbb4346e20ef83a1118a61eeb50e3b96db7e",
    ),
}


def _norb_file(split: str, kind: str) -> File:
    name = f"smallnorb-{_NORB_SPLITS[split]}-{split}-{kind}.mat"
    checksums = tuple(f"sha256:{digest}" for digest in _NORB_SHA256[split, kind])
    return File(f"{name}.gz", f"{_NORB}{name}.gz", checksums, (name,))


def _mpi3d(file: File, name_pattern: str, objects: int = 6) -> Benchmark:
    factors = {"object_color": objects, "object_shape": objects, "object_size": 2}
    factors |= {"camera_height": 3, "background_color": 3}
    return Benchmark(
        (file,),
        parsers.mpi3d,
        factors | {"horizontal_axis": 40, "vertical_axis": 40},
        channels=3,
        homepage="https://github.com/rr-learning/disentanglement_dataset",
        credit="Gondal et al., NeurIPS 2019. CC BY 4.0.",
        name_pattern=name_pattern,
    )


def _hosted_mpi3d(variant: str) -> Benchmark:
    name = f"mpi3d_{variant}.npz"
    url = f"https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/{name}"
    return _mpi3d(File(name, url), f"(?<![a-z]){variant}(?![a-z0-9])")


BENCHMARKS = {
    "dsprites": Benchmark(
        (
            File(
                f"{_DSPRITES}.hdf5",
                f"https://github.com/deepmind/dsprites-dataset/raw/master/{_DSPRITES}.hdf5",
                (
                    "sha256:729fa22e884c9c500e1f17415d580746b4c5894fbbb780a1319bbcfa39a745bb",
                    "git:d98996d3f8ee1550e06b9d4ed78d0beb478910d5",
                ),
                (f"{_DSPRITES}.npz",),
            ),
        ),
        parsers.dsprites,
        {"shape": 3, "scale": 6, "orientation": 40, "x": 32, "y": 32},
        channels=1,
        homepage="https://github.com/google-deepmind/dsprites-dataset",
        credit="Matthey, Higgins, Hassabis and Lerchner, 2017. Apache-2.0.",
    ),
    "cars3d": Benchmark(
        (
            File(
                "nips2015-analogy-data.tar.gz",
                "http://www.scottreed.info/files/nips2015-analogy-data.tar.gz",
                ("md5:4e866a7919c1beedf53964e6f7a23686",),
            ),
        ),
        parsers.cars3d,
        {"elevation": 4, "azimuth": 24, "car": 183},
        channels=3,
        homepage="http://www.scottreed.info",
        credit="Reed, Zhang, Zhang and Lee, Deep Visual Analogy-Making, 2015. No stated licence.",
        digest="506bbafc5efb20e10525c53a3e5b67ca79bc51ce3f9a117979db2b11a6ef1575",
    ),
    "smallnorb": Benchmark(
        tuple(_norb_file(*key) for key in _NORB_SHA256),
        parsers.smallnorb,
        {"category": 5, "elevation": 9, "azimuth": 18, "lighting": 6},
        channels=1,
        homepage=_NORB,
        credit="LeCun, Huang and Bottou, CVPR 2004. For research use, and not for sale.",
        variants=10,
    ),
    "shapes3d": Benchmark(
        (
            File(
                "3dshapes.h5",
                "https://storage.googleapis.com/3d-shapes/3dshapes.h5",
                ("sha256:0a0f6ed98baff276a50f3a081a7434d788da63cb135a98189b2a5b5769be1785",),
            ),
        ),
        parsers.shapes3d,
        {"floor_hue": 10, "wall_hue": 10, "object_hue": 10, "scale": 8, "shape": 4}
        | {"orientation": 15},
        channels=3,
        homepage="https://github.com/google-deepmind/3d-shapes",
        credit="Burgess and Kim, 2018. Apache-2.0.",
    ),
    **{f"mpi3d_{variant}": _hosted_mpi3d(variant) for variant in ("toy", "realistic", "real")},
    # On Google Drive alone, behind a confirmation page.
    "mpi3d_complex": _mpi3d(
        File("real3d_complicated_shapes_ordered.npz", None, other_names=("mpi3d_complex.npz",)),
        "complex|complicated",
        objects=4,
    ),
}
