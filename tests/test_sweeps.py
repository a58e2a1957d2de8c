import csv
import json
import os
import shutil
import threading
import time

import distributed
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerasgroup import workflows
from kerasgroup.errors import UsageError
from kerasgroup.sweeps import coordinator, plans, pools, published, results, selection

SMALL = {"methods": ["ada_gvae", "beta_vae"], "seeds": 2, "steps": 60, "batch_size": 8}
SMALL |= {"beta": (0.1, 8), "learning_rate": 0.003, "checkpoint_every": 20, "metrics": "mig,dci"}
SMALL |= {"train_size": 200, "test_size": 100, "loss_batches": 3}


@pytest.fixture(scope="module")
def swept(grid_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    return out, workflows.sweep(out, data=grid_file, **SMALL)


def scores(rows):
    return {row["run"]: (row["mig"], row["dci"], row["selection_loss"]) for row in rows}


@pytest.mark.parametrize(
    ("study", "count"), [("weak", 6000), ("unsupervised", 9000), ("laptop", 12)]
)
def test_named_studies_are_the_papers_grids(study, count):
    flags = plans.with_study(study, {})
    data = [coordinator._outline(name, ()) for name in plans.several(flags.pop("data"))]
    jobs = plans.jobs(data, **flags)
    assert len({job.folder for job in jobs}) == len(jobs) == count
    assert {job.preset for job in jobs} == {"reference"}


@given(st.integers(1, 30), st.integers(1, 9))
def test_shards_cover_each_run_once(count, shards):
    parts = [plans.shard(range(count), f"{index}/{shards}") for index in range(shards)]
    assert sorted(run for part in parts for run in part) == list(range(count))


def test_the_lowest_loss_is_selected_within_each_method_and_seed(swept):
    out, rows = swept
    assert [row["status"] for row in results.read_table(out)] == ["done"] * 8
    assert {row["value"] for row in rows if row["selected"]} == {0.1}
    for own in selection.grouped(rows, "method", "seed").values():
        assert [row["selected"] for row in sorted(own, key=lambda r: r["selection_loss"])] == [
            True,
            False,
        ]
    with (out / "selected.csv").open() as stream:
        assert len(list(csv.DictReader(stream))) == 4


def test_a_run_of_a_sweep_is_what_train_and_evaluate_give(swept, grid_file, tmp_path):
    # Seed 1 reuses a compiled step wherever its worker made seed 0 before.
    row = next(
        row for row in swept[1] if (row["method"], row["seed"], row["value"]) == ("ada_gvae", 1, 8)
    )
    same = {name: SMALL[name] for name in ("steps", "batch_size", "learning_rate")}
    alone = workflows.train(grid_file, tmp_path, seed=1, beta=8, **same)
    loss = workflows.evaluate(alone, metrics="selection_loss", loss_batches=3)["selection_loss"]
    assert row["selection_loss"] == pytest.approx(loss["score"], rel=1e-3)


def test_finished_work_is_not_repeated_and_other_rules_can_select(
    swept, grid_file, tmp_path, monkeypatch
):
    out = shutil.copytree(swept[0], tmp_path / "copy")
    monkeypatch.setattr(pools, "locally", lambda _, tasks, slots: (1 / 0 for _ in tasks))
    rows = workflows.sweep(out, data=grid_file, select="udr", **SMALL)
    assert scores(rows) == scores(swept[1])
    assert all(
        max(own, key=lambda row: row["udr"])["selected"]
        for own in selection.grouped(rows, "method", "seed").values()
    )
    selection.mark(out, rows, "dci")
    assert {row["method"]: row["selected_by"] for row in rows} == {
        "ada_gvae": "loss",
        "beta_vae": "dci (uses labels)",
    }


def test_a_failed_run_is_reported_and_spoils_no_other(command, tmp_path, capsys):
    flags = "--data=grid.npz --methods=slow_vae --steps=4 --seeds=2 --metrics=mig --workers=1"
    flags += " --set=together=2 --set=learning_rate=1e-4,1e4 --set=loss_batches=1 --out=sweep"
    with pytest.raises(SystemExit, match="2 runs failed"):
        command("sweep", *flags.split())
    assert "NaN or infinite" in capsys.readouterr().err
    rows = results.read_table(tmp_path / "sweep")
    assert [row["status"] for row in rows] == ["done", "done", "failed", "failed"]
    assert rows[0]["selection_loss"] != rows[1]["selection_loss"]
    assert "Failed runs" in workflows.report(sweep="sweep").read_text()


def test_a_dry_run_lists_and_estimates_without_writing_or_downloading(command, tmp_path):
    flags = "--data=smallnorb --methods=gvae --k=all --set=beta=1 --set=batch_size=2 --out=new"
    printed = command("sweep", *flags.split(), "--dry_run")
    assert printed.count("runs/smallnorb/gvae/") == 4
    assert "worker-hours" in printed
    assert not (tmp_path / "new").exists()


def die_once(path):
    if not path.exists():
        path.touch()
        os._exit(9)
    return path.name


def test_a_local_worker_that_dies_is_replaced(tmp_path):
    assert [name for _, name in pools.locally(die_once, [tmp_path / "a"], [pools.Slot({})])] == [
        "a"
    ]


def test_a_cluster_gives_the_same_scores_though_a_worker_is_killed(swept, grid_file, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim = cluster.workers[0].pid

        def kill_midway():
            while len(list(tmp_path.glob("runs/*/*/*/*/checkpoints/step*"))) < 5:
                time.sleep(0.02)
            os.kill(victim, 9)

        (killer := threading.Thread(target=kill_midway, daemon=True)).start()
        rows = workflows.sweep(
            tmp_path, data=grid_file, scheduler=cluster.scheduler_address, **SMALL
        )
        assert not killer.is_alive()
    assert scores(rows) == scores(swept[1])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"methods": None}, "--methods"),
        ({"study": "all"}, "weak, unsupervised, laptop"),
        ({"k": [3]}, "Choose from: 1, 2, random"),
        ({"gamma": 1}, "Unknown setting 'gamma'"),
        ({"preset": "quick"}, "Unknown preset"),
        ({"shard": "4/4"}, "i from 0 to n-1"),
        ({"select": "udr"}, "--seeds=2"),
        ({"seeds": 90_000}, "past the limit"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(flags, message, grid_file, tmp_path):
    with pytest.raises(UsageError, match=message):
        workflows.sweep(tmp_path / "new", **{"data": grid_file, "methods": "gvae"} | flags)
    assert not (tmp_path / "new").exists()


def test_published_figures_need_the_published_data_and_settings(swept):
    row = {"data": "cars3d", "method": "ada_gvae", "preset": "reference", "k": "random"}
    row |= {"steps": 300_000, "is_published_data": True}
    assert published.medians(row)["dci"] == pytest.approx(0.54)
    for change in ({"is_published_data": False}, {"steps": 2000}, {"k": "1"}, {"variation": "x=1"}):
        assert published.medians(row | change) is None
    assert json.loads((swept[0] / "sweep.json").read_text())["format_version"] == 1
    assert not np.any([row["is_published_data"] for row in swept[1]])
