"""Supervised learning from tables and arrays."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from support import cli

import weightmax
from weightmax import InputError, Supervised
from weightmax.envs.supervised import coding
from weightmax.envs.text.tables import DataTable

CLEAN = "mass,colour,kind\n1200.5,red,cat\n0.25,blue,dog\n3,red,dog\n"


def written(text, name="rows.csv"):
    Path(name).write_bytes(text.encode())
    return name


def examples(env):
    return env.env_state.examples.inputs.tolist(), env.env_state.examples.answers.tolist()


def unscaled(rows=400):
    hidden = np.random.default_rng(0).normal(size=(rows, 4))
    return hidden, hidden * [1e-3, 1e4, 1, 50] + [0, -3e5, 2000, 7]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffPets;;\r\nTarget;kind\r\n\r\nmass;colour;Kind \r\n1.200,5;red;cat\r\n;;\r\n"
        "0,25; blue ;dog\r\n3;red;dog",
        ',mass,colour,kind\n0,"1,200.5",red,cat\n1,2.5e-1,blue,dog\n2,3.0,red,dog\n',
    ],
)
def test_a_table_becomes_numbers_and_one_hot_categories(text):
    env = Supervised(written(text), "kind")
    assert (env.features, env.classes) == (["mass", "colour=blue", "colour=red"], ["cat", "dog"])
    assert examples(env) == ([[1200.5, 0, 1], [0.25, 1, 0], [3, 0, 1]], [[0], [1], [1]])


def test_arrays_and_frames_give_what_the_file_does():
    expected, frame = examples(Supervised(written(CLEAN), "kind")), pl.read_csv("rows.csv")
    assert examples(Supervised(frame, "kind")) == expected
    assert examples(Supervised(frame.drop("kind"), frame["kind"])) == expected
    assert examples(Supervised(frame.to_numpy(), 2)) == expected
    assert examples(Supervised(expected[0], ["cat", "dog", "dog"])) == expected


def test_classification_pays_minus_one_for_a_mistake():
    env, seen = Supervised([[0], [1], [2]], ["c", "a", "b"]), set()
    for seed in range(20):
        for action in range(3):
            (row,), _ = env.reset(seed=seed)
            right = env.prediction(action) == "cab"[int(row)]
            assert env.step(action)[1:3] == (right - 1, True)
            seen.add(row)
    assert seen == {0, 1, 2}


def test_regression_pays_minus_the_squared_error_in_standard_deviations():
    env = Supervised([[0], [1]], [10.0, 30.0], task="regression")
    (row,), _ = env.reset(seed=0)
    assert env.prediction([0.5]) == 25
    assert env.step(np.array([0.5]))[1] == -(((25 - [10, 30][int(row)]) / 10) ** 2)


@pytest.mark.parametrize(
    ("answers", "options", "classes"),
    [
        ([0, 2, 1, 1], {}, [0, 1, 2]),
        ([-1, 1, 1, 1], {}, [-1, 1]),
        ([True, False, True, True], {}, [0, 1]),
        ([10, 20, 35, 10], {}, None),
        ([0.5, 1, 2, 1], {}, None),
        ([10, 2, 35, 10], {"task": "classification"}, [2, 10, 35]),
        (["1st", "2nd", "1st", "1st"], {"task": "classification"}, ["1st", "2nd"]),
        (np.eye(4)[:, :2], {}, None),
    ],
)
def test_the_task_follows_from_the_answers(answers, options, classes):
    assert Supervised(np.arange(4), answers, **options).classes == classes


def test_columns_can_be_ignored_or_taken_as_labels():
    file = written("id,zone,y\n,7,a\n2,NA,b\n")
    assert Supervised(file, "y", ignore="ID", categories=["zone"]).features == ["zone=7", "zone=NA"]


def test_test_rows_are_never_trained_on():
    train, test = (
        Supervised(np.arange(50), np.arange(50) * 1.5, test_share=0.2, split=split)
        for split in ("train", "test")
    )
    assert len(examples(test)[0]) == 10
    assert sorted(examples(train)[0] + examples(test)[0]) == [[i] for i in range(50)]
    assert train.prediction([1]) == test.prediction([1])


def test_other_data_is_coded_as_the_training_data_was():
    other = written("Kind,colour,mass\ndog,red,5\ndog,green,6\n", "other.csv")
    for like in (written(CLEAN), Supervised("rows.csv", "kind")):
        assert examples(Supervised(other, "kind", like=like)) == (
            [[5, 0, 1], [6, 0, 0]],
            [[1], [1]],
        )
    with pytest.raises(InputError, match=r"line 2: column 'kind' holds 'eel'; .* no such class"):
        Supervised(written("mass,colour,kind\n1,red,eel", other), "kind", like="rows.csv")
    trained = Supervised([[0], [1]], [10, 30], task="regression")
    assert examples(Supervised([[0]], [40], like=trained))[1] == [[2]]


@pytest.mark.parametrize("answers", [[0, 1, 1], [0.5, 1, 7]])
def test_it_passes_gymnasiums_checker(answers):
    with warnings.catch_warnings(action="ignore"):  # about unbounded spaces
        check_env(Supervised(np.eye(3), answers), skip_render_check=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n1,a\n,b\n", "rows.csv, line 3: column 'x' is empty; set env.options.missing"),
        ("x,y\n1,a\n2,?\n", "line 3: column 'y' holds '?'"),
        ("x,y\n1,a\nabout 2,b\n", "line 3: column 'x' holds 'about 2'; expected a number"),
        ("x,y\n12%,a\n15%,b\n", "line 2 (and 1 more): column 'x' holds '12%'"),
        ("x,y\n1,a\ninf,b\n", "holds 'inf'"),
        ("x,y\n1,a\n1e39,b\n", "float32"),
        ("x,y\n1,0.5\n2,high\n", "line 3: column 'y' holds 'high'"),
        ("x;y\n1,200;a\n2;b\n", "decimals or between thousands"),
        ("x,y\n1,5,a\n2,b\n", "line 2: 'a' is in column 3"),
        ("x,y\n1,Cat\n2,cat\n3,dog\n", "holds 'Cat'; other cells hold 'cat'"),
        ("x,y\ndark red,a\ndark\u00a0red,b\n", "Write it one way"),
        ("x,y\nred,1\nblue,2\nTotal,3\n", "line 4: column 'x' holds 'Total'"),
        ("x,y\n1,a\n2,a\n", "1 different values"),
        ("x,z\n1,y\n2,n\n3,y\n", "no line names the target 'y'"),
        ("x,z\n1,a\n", "no line names the target 'y'"),
        ("x,y\n" + "".join(f"n{i},{i % 2}\n" for i in range(30)), "List it in env.options.ignore"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_place(text, words):
    with pytest.raises(InputError) as refused:
        Supervised(written(text), "y")
    assert words in str(refused.value)


@pytest.mark.parametrize(
    ("data", "target", "words"),
    [
        ([[1], [np.nan]], [0, 1], "row 1: column '0' holds nan"),
        ([[1], [2], [3]], [0, 1], "data has 3 rows, but target has 2"),
        (np.eye(3), [0, 1], "data has 3 rows, but target has 2"),
        ([[1], [2, 3]], [0, 1], "all of one length"),
        ({"mass": [1, 2], "kind": [0, 1]}, "knid", "Did you mean 'kind'?"),
        ("rows.csv", np.arange(3), "name of a column"),
        (None, None, "needs env.options.data"),
    ],
)
def test_doubtful_arrays_are_refused(data, target, words):
    with pytest.raises(InputError) as refused:
        Supervised(data, target)
    assert words in str(refused.value)


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr(coding, "MOST_CELLS", 8)
    with pytest.raises(InputError, match="the limit is 8 numbers"):
        Supervised(written(CLEAN), "kind")


@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1, max_size=5),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u202f", ","), ("'", ".")]),
)
def test_numbers_in_any_style_are_read_rightly_or_refused(values, style):
    marks = str.maketrans(dict(zip(",.", style, strict=True)))
    cells = [f"{value.normalize():,f}".translate(marks) for value in values]
    try:
        numbers = DataTable("t", pl.DataFrame({"x": cells}), separator=";").numbers("x")
    except InputError as error:
        assert "decimals or between thousands" in str(error)
    else:
        assert numbers.tolist() == list(map(float, values))


def test_an_experiment_file_learns_text_labels_from_unscaled_columns():
    hidden, columns = unscaled()
    kinds = np.array(["ash", "oak", "elm"])[hidden[:, :3].argmax(axis=1)]
    Path("study").mkdir()
    pl.DataFrame(columns).with_columns(tree=kinds).write_csv("study/trees.csv")
    file = written(
        'episodes = 20000\nenv.id = "weightmax/Supervised-v0"\n'
        'env.options = { data = "trees.csv", target = "tree" }',
        "study/trees.toml",
    )
    assert cli("run", file, "--json").json["final_return"] > -0.25  # guessing earns -0.67


def test_regression_learns_on_unscaled_columns():
    hidden, columns = unscaled()
    env = Supervised(columns, 3e5 + 5e4 * (hidden[:, 0] - 2 * hidden[:, 1]))
    returns = weightmax.Simulation({"episodes": 20000}, env=env).run().returns
    assert returns[-2000:].mean() > -0.4  # the mean earns -1


def test_both_engines_agree_and_checkpoints_hold_no_data():
    env = Supervised(unscaled()[1], unscaled()[0][:, 0])
    tiny = {"episodes": 30, "network": {"hidden": [3]}}
    compiled, on_trio = (
        weightmax.Simulation(tiny, env=env, engine=e) for e in ("compiled", "trio")
    )
    assert compiled.run().fingerprint == on_trio.run().fingerprint
    stored = [name for state in compiled.society.state().values() for name in state]
    assert any(name.endswith(".row") for name in stored)
    assert not any("examples" in name for name in stored)


def test_a_moved_run_is_evaluated_on_new_rows_as_it_was_trained():
    written("x,y\n" + "".join(f"{i % 3},{'abc'[i % 3]}\n" for i in range(30)))
    env = {"id": "weightmax/Supervised-v0", "options": {"data": "rows.csv", "target": "y"}}
    weightmax.run({"episodes": 10000, "env": env}, out="first")
    Path("first").rename("moved")
    Path("rows.csv").unlink()
    change = "env.options.data=" + written("y,x\nc,2\n", "new.csv")
    assert cli("evaluate", "moved", "--set", change, "--json").json["mean_return"] > -0.2
