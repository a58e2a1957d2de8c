"""The published datasets, from small files in their layouts on a loopback server."""

import hashlib
import http.server
import shutil
import subprocess
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import publishers
import pytest
import tensorflow_datasets as tfds
from support import everything, full_grid, real_data

from kerasgroup import datasets, models
from kerasgroup.datasets import builders, loading, stores
from kerasgroup.datasets.benchmarks import BENCHMARKS, definitions, downloads
from kerasgroup.datasets.pairing import samplers
from kerasgroup.errors import UsageError

DOWNLOADED = [name for name in BENCHMARKS if name != "mpi3d_complex"]


class Publisher(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        content, fault = (self.server.folder / self.path[1:]).read_bytes(), self.server.fault
        if fault == "refused":
            return self.send_error(403)
        content = b"<html>Sign in</html>" if fault == "wrong" else content
        self.send_response(200)
        if fault != "silently cut":
            self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if "cut" in fault else content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.folder = tmp_path_factory.mktemp("published")
        address = f"http://127.0.0.1:{server.server_port}"
        server.small = {
            name: publishers.publish(name, server.folder, address) for name in BENCHMARKS
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def small_benchmarks(server, monkeypatch, tmp_path):
    server.fault, server.requests = "", 0
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, benchmark in server.small.items():
        monkeypatch.setitem(BENCHMARKS, name, benchmark)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_image_gets_its_own_factors(name, server):
    source = datasets.load(name) if name in DOWNLOADED else datasets.prepare(name, server.folder)
    factors = full_grid(*publishers.SIZES[name])
    assert source.is_published
    assert source.grid.sizes == publishers.SIZES[name]
    expected = publishers.pictures(factors, 64, BENCHMARKS[name].channels)
    np.testing.assert_array_equal(
        source.observations(source.grid.rows(factors))[:, :9], expected[:, :9]
    )
    server.fault = "refused"
    assert datasets.load(name.upper()).fingerprint == source.fingerprint


@pytest.mark.parametrize("fault", ["refused", "cut", "silently cut", "wrong"])
@pytest.mark.parametrize("name", DOWNLOADED)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(name, fault, server, tmp_path):
    server.fault = fault
    with pytest.raises(UsageError, match=f"(?s){BENCHMARKS[name].files[-1].url}.*--source="):
        datasets.load(name)
    assert [path.suffix for path in (tmp_path / "tfds" / "kerasgroup").iterdir()] in ([], [".lock"])


def test_a_file_that_needs_a_browser_is_named():
    with pytest.raises(UsageError, match=r"real3d_complicated_shapes_ordered\.npz, linked from"):
        datasets.load("mpi3d_complex")


def test_a_local_file_that_differs_is_marked_until_the_true_one_comes(server, tmp_path):
    with h5py.File(server.folder / BENCHMARKS["dsprites"].files[0].name) as file:
        arrays = {"imgs": file["imgs"][:32], "latents_classes": file["latents/classes"][:32]}
    np.savez(tmp_path / "part.npz", **arrays, metadata=np.array({}))
    with pytest.raises(UsageError, match=r"published checksum.*--allow_unverified"):
        datasets.prepare("dsprites", tmp_path / "part.npz")
    datasets.prepare("dsprites", tmp_path / "part.npz", allow_unverified=True)
    marked = datasets.load("dsprites")
    assert (marked.is_published, marked.grid.sizes) == (False, (2,) * 5)
    assert "unverified" in marked.notes[0]
    assert datasets.prepare("dsprites", server.folder).is_published


def test_variants_of_mpi3d_are_never_mixed_up(server, tmp_path):
    with pytest.raises(UsageError, match="is mpi3d_realistic and not mpi3d_real"):
        datasets.prepare("mpi3d_real", server.folder / "mpi3d_realistic.npz", allow_unverified=True)
    nameless = shutil.copy(server.folder / "real3d_complicated_shapes_ordered.npz", tmp_path / "a")
    with pytest.raises(UsageError, match="which variant"):
        datasets.prepare("mpi3d_complex", nameless)
    with pytest.raises(UsageError, match="holds 128 images"):
        datasets.prepare("mpi3d_toy", nameless, allow_unverified=True)


def test_interrupted_and_concurrent_preparations_end_whole(server, monkeypatch, tmp_path):
    def interrupted(folder, blocks):
        (folder / "observations.bin").write_bytes(next(blocks)[:1])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stores, "write", interrupted)
        datasets.load("shapes3d")
    # As a kill would leave it.
    (tmp_path / "tfds" / "kerasgroup" / ".partial-shapes3d" / "left").mkdir(parents=True)
    server.requests = 0
    with ThreadPoolExecutor(3) as pool:
        assert list(map(len, pool.map(datasets.load, ["shapes3d"] * 3))) == [96] * 3
    assert server.requests == 1


def test_smallnorbs_toy_is_kept_in_the_paper_and_redrawn_in_its_code():
    source = datasets.load("smallnorb")
    for sampler, share in (("paper", 0), ("reference", 0.9)):
        batch = datasets.batches(source, sampler=sampler, batch_size=1000).at(0)
        first, second = (batch[half][:, -1, 0, 0] for half in ("first", "second"))
        assert set(first) == set(range(10))
        assert np.mean(first != second) == pytest.approx(share, abs=0.03)
    assert len(set(source.grid.rows(np.zeros((200, 4), int)))) == 10


def test_the_test_files_have_smallnorbs_published_layout():
    content = publishers.norb_bytes(np.arange(24_300, dtype="<i4") % 5)
    assert hashlib.sha256(content).hexdigest() == definitions._NORB_SHA256["training", "cat"][1]


def test_a_git_checksum_is_gits(tmp_path):
    (path := tmp_path / "file").write_text("content")
    blob = subprocess.check_output(["git", "hash-object", path], text=True).strip()
    assert downloads.matches(path, definitions.File("file", None, ("md5:0", f"git:{blob}")))


def test_genuine_cars_equal_the_reference_pixel_for_pixel():
    four = datasets.prepare("cars3d", real_data("cars3d/cars"), allow_unverified=True)
    whole = datasets.load(real_data("cars3d/cars3d_64.npz"))
    expected = whole.observations(whole.grid.rows(full_grid(4, 24, 4)))
    np.testing.assert_array_equal(everything(four), expected)


@pytest.mark.parametrize("name", loading.NAMES)
def test_builders_pass_the_tfds_builder_test(name, server, monkeypatch):
    if name in loading.BUILT_IN:
        sizes = (2,) * len(loading.BUILT_IN[name].factor_names)
        monkeypatch.setattr(loading.BUILT_IN[name], "grid", datasets.FactorGrid(sizes))
    rows = {"smallnorb": 240}.get(name) or np.prod(publishers.SIZES.get(name) or sizes)
    few = builders.PairsConfig("few", description="Few.", train_pairs=5, test_pairs=3)
    for config, splits in (("images", {"train": rows}), (few, {"train": 5, "test": 3})):

        class Case(tfds.testing.DatasetBuilderTestCase):
            DATASET_CLASS, EXAMPLE_DIR = builders.BUILDERS[name], server.folder
            BUILDER_CONFIG_NAMES_TO_TEST, SPLITS = (config,), splits

        result = unittest.TestResult()
        unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(result)
        assert result.testsRun >= 5
        assert result.wasSuccessful(), (result.errors + result.failures)[0][1]


def test_tfds_load_gives_seeded_pairs_that_feed_fit(monkeypatch, tmp_path):
    configs = builders.BUILDERS["shapes3d"].builder_configs
    assert list(configs) == ["images", *(f"pairs_k{k}" for k in range(1, 6)), "pairs_random"]
    monkeypatch.setattr(configs["pairs_k2"], "train_pairs", 1000)
    monkeypatch.setattr(configs["pairs_k2"], "test_pairs", 10)
    pairs = tfds.load("kerasgroup_shapes3d/pairs_k2", split="train", data_dir=tmp_path / "tfds")
    batch = next(iter(tfds.as_numpy(pairs.batch(1000))))
    np.testing.assert_array_equal(
        batch["second"], publishers.pictures(batch["second_factors"], 64, 3)
    )
    np.testing.assert_equal(
        batch["changed_mask"], batch["first_factors"] != batch["second_factors"]
    )
    assert batch["changed_mask"].sum(axis=1).max() == 2
    source = datasets.load("shapes3d")
    drawn = samplers.create(source, k=2, batch_size=1000)(0).second
    assert sorted(source.grid.rows(batch["second_factors"])) == sorted(drawn)
    history = models.GVAE().fit(pairs.batch(4).take(2), verbose=0).history
    assert np.isfinite(history["loss"]).all()
