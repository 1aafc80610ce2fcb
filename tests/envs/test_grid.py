"""Grid worlds, their maps as people save them, and the references for judging a learner."""

import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import cli

from weightmax import Grid, InputError, Simulation, run

UP, RIGHT, DOWN, LEFT = range(4)
ROWS = ("..#G", "gx..")


def test_it_is_a_gymnasium_environment():
    check_env(gymnasium.make("weightmax/Grid-v0", map="cliff").unwrapped, skip_render_check=True)


def test_a_copy_walks_on_its_own():
    grid = Grid(ROWS, plain=0.2)
    twin = copy.deepcopy(grid)
    twin.reset(seed=0)
    twin.step(UP)
    assert (twin.rows, twin.plain, twin.taken.sum(), grid.taken.sum()) == (ROWS, 0.2, 1, 0)


def test_the_built_in_maps():
    grids = [Grid(name) for name in ("open", "maze", "cliff", "two")]
    assert [grid.observation_space.n for grid in grids] == [55, 35, 47, 43]
    assert [grid.plain for grid in grids] == [0, 0, 0.2, 0]


@pytest.mark.parametrize(
    ("start", "action", "end", "reward"),
    [
        ((0, 0), RIGHT, (0, 1), 0.2),
        ((0, 0), UP, (0, 0), 0.2),
        ((0, 0), LEFT, (0, 0), 0.2),
        ((0, 1), RIGHT, (0, 1), 0.2),
        ((0, 1), DOWN, (1, 1), 0),
        ((1, 1), DOWN, (1, 1), 0),
        ((1, 1), LEFT, None, 0.5),
        ((1, 3), UP, None, 1),
    ],
)
def test_a_step_pays_for_the_cell_that_it_ends_in(start, action, end, reward):
    for relative in (False, True):
        grid = Grid(ROWS, plain=0.2, relative=relative)
        next(seed for seed in range(99) if grid.cells[grid.reset(seed=seed)[0]] == start)
        state, paid, terminated, truncated, _ = grid.step(action)
        assert (None if terminated else grid.cells[state], truncated) == (end, False)
        assert paid == pytest.approx((reward - 0.2) / 0.8 if relative else reward)


def test_starts_are_uniform():
    grid = Grid(ROWS)
    grid.reset(seed=0)
    starts = np.bincount([grid.reset()[0] for _ in range(5000)])
    assert starts == pytest.approx([1000] * 5, abs=100)


@pytest.mark.parametrize(
    "text",
    [
        "..#G\ngx..",
        "\ufeff..#G\r\ngx..\r\n\r\n",
        "..#G\rgx..\r",
        "\n  ..#G  \n\n  gx..\t\n",
        ". . # G\ng x . .\n",
        ".,.,#,G,,\ng,x,.,.,,\n,,,,,\n",
        '".";".";"#";"G"\n"g";"x";".";"."\n',
        ".\t.\t#\tG\ng\tx\t.\t.\n",
        "\u2025#G\u00a0\ngx..\n",
    ],
)
def test_a_map_reads_the_same_however_it_was_saved(text):
    Path("map.txt").write_bytes(text.encode())
    assert Grid("map.txt").rows == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"..#G\ngx.\n", "line 2 has 3 cells, but line 1 has 4"),
        (b"My map\n..#G\n", "line 1, column 1: 'M' is not a cell"),
        (b"#####\n# G #\n#####\n", "line 2, column 2: ' ' is not a cell"),
        (b".,,G\n,.,.\n", "line 1, column 2: '' is not a cell"),
        (b"..X\n..G\n", "'X' is not a cell"),
        (b"\n \n", "is empty"),
        ("..G".encode("utf-16"), "not UTF-8"),
        (b"...\n", "no goal"),
        (b"G.#.\n", "from row 1, column 4"),
        (b"G#\n", "no floor"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(content, message):
    Path("map.txt").write_bytes(content)
    outcome = cli("run", "cnr-open", "--set", "env.options.map=map.txt")
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [({"map": "clif"}, "Did you mean 'cliff'"), ({"map": 3}, "map = 3"), ({"plain": 1}, "below 1")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Grid(**options)


def test_a_run_folder_holds_its_own_map():
    Path("map.txt").write_text("\n".join(ROWS))
    result = run("cnr-open", {"steps": 3000, "env.options.map": "map.txt"}, out="run")
    Path("map.txt").unlink()
    Path("run/result.json").unlink()
    assert cli("resume", "run", "--json").json["fingerprint"] == result.fingerprint


def test_a_walk_is_counted_in_steps_by_default():
    settings = Simulation({"env": {"id": "weightmax/Grid-v0"}}).settings
    assert (settings.steps, settings.episodes) == (101_000, None)


def test_the_references_on_a_corridor():
    moves = Grid(["...G"]).moves
    assert moves.optimal.tolist() == moves.accepted.tolist() == [[False, True, False, False]] * 3
    assert moves.validity([RIGHT, 4 + RIGHT, 8 + RIGHT, LEFT]) == 75
    assert moves.optimal_share([[0, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0]]) == 50


def test_optimal_moves_are_found_far_from_the_goal():
    assert Grid(["." * 600 + "G"], plain=0.2).moves.optimal.sum(axis=0).tolist() == [0, 600, 0, 0]


def test_validity_counts_the_last_thousand_actions():
    grid = Grid(["...G"])
    grid.reset(seed=0)
    assert grid.task_metrics() == {}
    for action in [LEFT] * 500 + [RIGHT] * 900:
        if grid.step(action)[2]:
            grid.reset()
    assert grid.task_metrics() == {"validity": 90}
