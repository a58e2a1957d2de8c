import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import factor_source, small_source

import kerasgroup
from kerasgroup.evaluation.reasoning.puzzles import PuzzleMaker
from kerasgroup.evaluation.reasoning.wren import SEARCH_SPACE, Configuration, WReN

SHAPES3D = (10, 10, 10, 8, 4, 15)


@given(
    st.sampled_from([SHAPES3D, (3, 3, 3), (4, 24, 183)]),
    st.sampled_from(["random", 1, 2, 3]),
    st.sampled_from(["easy", "hard"]),
    st.integers(0, 999),
)
def test_puzzles_follow_their_rules(sizes, rules, distractors, seed):
    puzzles = PuzzleMaker(sizes, rules, distractors)(np.random.default_rng(seed), 16)
    for panels, answer, active in zip(*puzzles, strict=True):
        assert active.sum() in ((1, 2, 3) if rules == "random" else (rules,))
        rows = np.concatenate([panels[:8], panels[8 + answer][None]]).reshape(3, 3, -1)
        for factor, has_rule in enumerate(active):
            distinct = [len(set(row)) for row in rows[..., factor]]
            assert distinct == [1, 1, 1] if has_rule else distinct[:2] not in ([1, 1], [3, 3])
        broken = np.delete(((panels[8:] != rows[2, 2]) & active).sum(axis=1), answer)
        assert (broken == 1).all() if distractors == "hard" else (broken >= 1).all()
        if sizes == SHAPES3D:
            assert len(np.unique(panels[8:], axis=0)) == 6


def test_shapes3d_is_thinned_as_in_the_paper_and_answers_fall_anywhere():
    maker = PuzzleMaker(SHAPES3D)
    puzzles = maker(np.random.default_rng(0), 6000)
    panels = maker.on_full_grid(puzzles.panels)
    assert (set(panels[..., 3].flat), set(panels[..., 5].flat)) == ({0, 2, 4, 6}, {0, 3, 7, 11})
    np.testing.assert_allclose(np.bincount(puzzles.answers) / 6000, 1 / 6, atol=0.02)


def test_shared_edges_give_the_logits_of_all_81_pairs():
    panels = np.random.default_rng(0).normal(size=(2, 14, 3)).astype(np.float32)
    model = WReN(Configuration(edge_layers=3, dropout=0.5), seed=0)
    logits = model.predict_on_batch(panels)

    def mlp(layers, hidden):
        for kernel, bias in (layer.get_weights() for layer in layers):
            hidden = np.maximum(hidden @ kernel + bias, 0)
        return hidden

    kernel, bias = model.logit.get_weights()
    for puzzle, candidate in np.ndindex(2, 6):
        nodes = np.hstack([panels[puzzle, [*range(8), 8 + candidate]], np.eye(9)])
        edges = np.array([[*a, *b] for a in nodes for b in nodes])
        expected = mlp(model.graph_mlp, mlp(model.edge_mlp, edges).sum(axis=0)) @ kernel + bias
        assert logits[puzzle, candidate] == pytest.approx(expected[0], abs=1e-3)


def test_the_search_covers_its_space():
    rng = np.random.default_rng(0)
    drawn = [vars(Configuration.sample(rng)) for _ in range(100)]
    for name, values in SEARCH_SPACE.items():
        assert {each[name] for each in drawn} == set(values)


def solve(source, encode=np.zeros_like, **settings):
    settings = {f"reasoning_{name}": value for name, value in settings.items()}
    return kerasgroup.evaluate(encode, source, ["reasoning"], **settings)["reasoning"]


def test_true_factors_are_learned_and_uninformative_codes_are_not():
    source, budget = factor_source(4, 4, 4), {"steps": 400, "round": 250, "test_batches": 20}
    learned = solve(source, embedding="one_hot", **budget)
    assert [each["step"] for each in learned["trials"][0]["rounds"]] == [250, 400]
    assert learned["score"] > 0.5
    assert solve(source, **budget | {"steps": 50})["score"] == pytest.approx(1 / 6, abs=0.05)


def test_the_cnn_baseline_and_the_search_are_seeded():
    budget = {"steps": 2, "test_batches": 1, "embedding": "cnn", "search": 1}
    assert solve(small_source(), **budget) == solve(small_source(), **budget)
