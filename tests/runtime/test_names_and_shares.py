from pathlib import Path

import numpy as np
import pytest

import weightmax
from weightmax.runtime.graph.selection import matching
from weightmax.storage import run_folder

SAMPLE = Path(__file__).parents[1] / "samples" / "small-shares-v1"
NAMES = ["a", "a[1]", "a1", "a,b", "b", "7"]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (None, NAMES),
        ([], []),
        ("a[1]", ["a[1]"]),
        ("a[12]", ["a1"]),
        ("a,b", ["a,b"]),
        ("b, a?", ["a1", "b"]),
        (7, ["7"]),
        ((7, "a"), ["a", "7"]),
    ],
)
def test_a_name_comes_before_a_pattern_and_a_pattern_before_a_list(wanted, chosen):
    assert np.compress(matching("key", wanted, NAMES, "node"), NAMES).tolist() == chosen


def test_a_name_that_matches_nothing_is_refused_with_the_nearest():
    with pytest.raises(
        weightmax.InputError, match=r"key = 'a11' matches no node. Did you mean 'a1'"
    ):
        matching("key", ["b", "a11"], NAMES, "node")


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.05, 1), (0.3, 2), (1, 8)])
def test_groups_interventions_and_stragglers_count_a_share_alike(share, count):
    changes = {
        "network": {"hidden": [8], "groups": {"few": {"share": share, "unit": "signed"}}},
        "learning.rate": 0.01,
        "timing": {"mode": "clocked", "drift": 0, "stragglers": share},
        "interventions.lesion": {"action": "silence", "step": 1, "share": share},
    }
    blueprint = weightmax.Simulation("mux6", changes).blueprint
    assert len(blueprint.groups["few"]) == count
    assert len(blueprint.timeline.acts[0].picked) == count
    assert (blueprint.plan.period > 4).sum() == count


def test_a_stored_run_whose_shares_picked_nobody_replays_and_evaluates_as_it_did():
    replay = run_folder.rebuild(SAMPLE)
    assert replay.blueprint.groups == {"few": []}
    assert replay.run().fingerprint == weightmax.load_run(SAMPLE).fingerprint
    assert weightmax.evaluate(SAMPLE).fingerprint == "e60f2adf225f7d61"  # from release 0.1.0


def test_a_new_run_is_not_taken_for_an_old_one():
    weightmax.run("mux6", {"episodes": 3, "network.groups.few.share": 0.01}, out="run")
    assert len(run_folder.rebuild("run").blueprint.groups["few"]) == 1
