import csv
import functools
import json
import shutil
import sys

import numpy as np
import pytest
from support import full_grid, small_grid

from kerasgroup import workflows
from kerasgroup.evaluation import SavedModelEncoder, catalogue
from kerasgroup.workflows import demonstrating

IMAGES, FACTORS = small_grid()
QUICK = ["--set=train_size=300", "--set=test_size=100", "--set=loss_batches=3"]


def read(path):
    with open(path) as stream:
        return json.load(stream)


@pytest.mark.parametrize("kind", ["binary", "vector"])
def test_exports_scale_inputs_as_training_did(kind, tmp_path):
    data = (IMAGES[..., :1] > 0).astype(np.uint8) if kind == "binary" else FACTORS * 50.0 + 7
    np.savez(tmp_path / "data.npz", images=data, factors=FACTORS)
    run = workflows.train(tmp_path / "data.npz", tmp_path / "run", steps=2)
    served, codes = SavedModelEncoder(run.saved_models), workflows.encode(run)
    for same in (data, data * 255) if kind == "binary" else (data,):
        np.testing.assert_allclose(served(same), codes, atol=1e-4)


def test_encode_writes_both_formats(command):
    command("encode", "--run=run", "--out=codes.npz")
    command("encode", "--run=run", "--data=grid.npz", "--out=codes.CSV")
    expected = workflows.load_model("run").encode(IMAGES)
    np.testing.assert_array_equal(np.load("codes.npz")["codes"], expected)
    with open("codes.CSV") as stream:
        header, *rows = csv.reader(stream)
    assert header[:2] == ["name", "code_0"]
    np.testing.assert_array_equal(np.float32(rows), np.column_stack([np.arange(60), expected]))


def test_a_run_its_export_and_its_codes_score_alike(command):
    command("evaluate", "--run=run", *QUICK)
    command("export", "--run=run", "--out=served")
    assert "served/2" in command("export", "--run=run", "--out=served")
    command("evaluate", "--saved_model=served", "--data=grid.npz", "--out=served.json", *QUICK)
    command("encode", "--run=run", "--out=codes.npz")
    command("evaluate", "--codes=codes.npz", "--out=codes.json", *QUICK)
    own = read("run/scores.json")
    assert list(own["scores"]) == [*catalogue.PAPER_SCORES, "selection_loss"]
    assert (own["settings"]["dci"]["step"], own["settings"]["dci"]["booster"]) == (20, "fast")
    loss = own["scores"]["selection_loss"]
    assert loss["score"] == loss["reconstruction_loss"]
    for other in (read("served.json"), read("codes.json")):
        for name in catalogue.PAPER_SCORES:
            assert other["scores"][name]["score"] == pytest.approx(
                own["scores"][name]["score"], abs=0.01
            )


def test_finished_scores_survive_an_interruption(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    command("evaluate", "--run=run", "--metrics=irs", *QUICK)
    monkeypatch.setitem(catalogue.METRICS, "sap", catalogue.Metric(interrupt, "codes"))
    with pytest.raises(SystemExit, match="130"):
        command("evaluate", "--run=run", "--metrics=MIG, sap,dci", *QUICK)
    assert list(read("run/scores.json")["scores"]) == ["irs", "mig"]


def test_other_data_leaves_the_runs_own_scores_alone(command, tmp_path):
    np.savez("other.npz", images=IMAGES[::-1], factors=FACTORS)
    assert "Not saved" in command("evaluate", "--run=run", "--data=other.npz", "--metrics=mig")
    assert not (tmp_path / "run" / "scores.json").exists()


def test_scores_that_the_data_rules_out_are_named(command):
    np.savez("codes.npz", codes=full_grid(9, 9)[1:], factors=full_grid(9, 9)[1:])
    printed = command("evaluate", "--codes=codes.npz")
    assert "Left out beta_vae, factor_vae: it needs every combination" in printed
    assert "modularity" in printed


def test_udr_ranks_runs_together(command):
    flags = ["--data=grid.npz", "--steps=150", "--learning_rate=0.003", "--beta=0.1"]
    command("train", "--out=a", *flags)
    shutil.copytree("a", "b")
    command("evaluate", "--run=a", "--run=b", "--run=run", "--metrics=udr")
    a, b, untrained = (read(f"{run}/scores.json")["scores"]["udr"] for run in ("a", "b", "run"))
    assert a["score"] == b["score"] > untrained["score"]


def test_the_demo_compares_both_methods(command, tmp_path, monkeypatch):
    small = functools.partial(workflows.evaluate, train_size=1500, test_size=200)
    monkeypatch.setattr(demonstrating, "evaluate", small)
    printed = command("demo", "--out=demo", "--steps=2")
    for method in ("sparse_contrastive", "ada_gvae"):
        assert f"{read(f'demo/{method}/scores.json')['scores']['dci']['score']:.3f}" in printed
        assert (tmp_path / "demo" / method / "traversals.png").exists()
    assert read("demo/sparse_motion/config.json")["settings"]["data"] == "glide"
    assert "On unseen glide" in printed and "Verdict: " in printed


def test_a_users_method_trains_and_exports_without_its_class(command, tmp_path):
    (tmp_path / "my_method.py").write_text("""
from kerasgroup.models import AdaGVAE

class Offset(AdaGVAE):
    def __init__(self, *, offset=0.0, **kwargs):
        super().__init__(**kwargs)
        self.offset = offset
        self.extra = self.add_weight((2,), "ones")

    def compute_losses(self, batch, training):
        losses = super().compute_losses(batch, training)
        return losses | {"loss": losses["loss"] + self.offset}
""")
    flags = ["--data=grid.npz", "--out=own", "--steps=2", "--set=offset=100"]
    command("train", "--method=my_method:Offset", *flags)
    command("evaluate", "--run=own", "--metrics=selection_loss", *QUICK)
    losses = read("own/scores.json")["scores"]["selection_loss"]
    assert losses["loss"] + losses["elbo"] == pytest.approx(100, abs=1e-3)
    codes = workflows.encode("own")
    (tmp_path / "my_method.py").unlink()
    del sys.modules["my_method"]
    np.testing.assert_allclose(SavedModelEncoder(workflows.export("own"))(IMAGES), codes, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Choose from: demo, train"),
        ("train --out=new", "--data"),
        ("train --data=grid.npz --out=new --stpes=5", "Did you mean: steps"),
        ("train --data=grid.npz --out=new --k=3", "from 1 to 2"),
        ("train --data=grid.npz --out=new --steps=0", "steps must be"),
        ("train --data=grid.npz --out=new --beta=nan", "beta must be"),
        ("train --data=grid.npz --out=new --method=vae", "ada_gvae, ada_mlvae"),
        ("train --data=grid.npz --out=new --method=no_such:Class", "Cannot import"),
        ("train --data=grid.npz --out=new --preset=quick", "paper, reference, fast"),
        ("train --data=grid.npz --out=new --backend=mxnet", "tensorflow, jax, torch"),
        ("train --data=grid.npz --out=new --set=gamma=1", "Unknown setting"),
        ("train --data=grid.npz --out=new --set=divergence=l2", "kl, symmetric_kl"),
        ("train --data=grid.npz --out=new --method=gvae --latent_dim=2", "at least 3"),
        ("encode --run=new --out=codes.npz", "not a run folder"),
        ("encode --run=run --out=codes.txt", r"\.npz, \.csv"),
        ("encode --run=run --data=grid.npz --out=grid.npz", "overwrite the data"),
        ("encode --run=run --data=sprites --out=codes.npz", r"\(n, 8, 8, 3\)"),
        ("evaluate", "exactly one of"),
        ("evaluate --run=run --metrics=migg", "Unknown metric 'migg'"),
        ("evaluate --run=run --metrics=udr", "two or more"),
        ("evaluate --run=run --booster=xgboost", "fast, sklearn"),
        ("evaluate --run=run --out=run/config.json", "not ours"),
        ("evaluate --saved_model=run --data=grid.npz", "Cannot load the SavedModel"),
        ("evaluate --codes=grid.npz", "no array named `codes`"),
    ],
)
def test_mistakes_get_a_short_message(command, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        command(*arguments.split())
    assert not (tmp_path / "new").exists()
