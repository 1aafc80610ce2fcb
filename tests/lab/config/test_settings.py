"""Experiment files and `--set` values, as people save and type them."""

import contextlib
import json
import re
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli

from weightmax import InputError, Settings, load_settings, presets
from weightmax.config.loading import parse_changes, parse_value
from weightmax.config.validation import keys_of

CLEAN = 'preset = "mux6"\nepisodes = 300\n[timing]\nreward = { delay = 16 }\n'


def written(text, name="study.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def changed(*assignments):
    return load_settings("mux6", parse_changes(assignments))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("300", "3e2").replace("16", '"16"'),
        'preset = "mux6"  # a base\nepisodes = 300.0\ntiming.reward.delay = 16\n[learning]',
    ],
)
def test_a_file_as_saved_means_what_the_clean_one_does(text):
    settings = load_settings(written(text))
    assert settings == load_settings(written(CLEAN))
    assert (settings.episodes, settings.timing.reward.delay, settings.timing.min_step) == (
        300,
        16,
        16,
    )


@pytest.mark.parametrize("name", presets())
def test_settings_survive_being_stored(name):
    settings = load_settings(name)
    assert load_settings(json.loads(msgspec.json.encode(settings))) == settings
    assert load_settings(settings) == settings


@pytest.mark.parametrize("path", ["nets/a.csv", "nets\\a.csv", "./nets/a.csv"])
def test_paths_are_relative_to_the_file(path):
    text = f"network.graph = '{path}'\nenv.options = {{ data = 'rows', map = '{path}' }}"
    settings, lab = load_settings(written(text, "lab/study.toml")), Path("lab").resolve()
    assert settings.network.graph == settings.env.options["map"] == str(lab / "nets" / "a.csv")
    assert settings.env.options["data"] == str(lab / "rows")


@pytest.mark.parametrize("value", ["maze", "#.#\n" * 200 + "S.G"], ids=["name", "rows"])
def test_a_map_that_is_no_file_is_left_alone(value):
    file = written(f"env.options.map = {json.dumps(value)}")
    assert load_settings(file).env.options["map"] == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[timing]\nrewad.delay = 3", "timing.rewad.delay = 3. Did you mean 'timing.reward.delay'"),
        ("[timing]\nepisodes = 3", "timing.episodes = 3. Did you mean 'episodes'"),
        ("[timming]", "Did you mean 'timing'"),
        ("preset = 'mux7'", "Did you mean 'mux6'"),
        ("seed = 1\nenv.id = CartPole-v1", "line 2, column 10): 'env.id = CartPole-v1'. Put text"),
        ("env.id = \u201cCartPole-v1\u201d", "straight quotes"),
        ("learning.critic = False", "lower case"),
        ("learning.rate = 0,01", "decimals as 0.5"),
        ('network.graph = "C:\\Users\\net.csv"', "single quotes"),
        ('network.graph = "nets\\net.csv"', "single quotes"),
        ("seed\u00a0= 1", "seed\\xa0= 1"),
        ("seed = 1".encode("utf-16"), "save it again as UTF-8"),
    ],
)
def test_a_mistake_in_a_file_is_named(text, words):
    outcome = cli("describe", written(text))
    assert outcome.status == 2
    assert "study.toml" in outcome.err
    assert words in outcome.err


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("timing.rewad.delay=3", "timing.rewad.delay = 3. Did you mean 'timing.reward.delay'?"),
        ("timing.rewad.delay=auto", "Did you mean 'timing.reward.delay'?"),
        ("timing.delay=3", "Did you mean 'timing.spike.delay' or 'timing.reward.delay'?"),
        ("learning.rates=0.1", "Did you mean 'learning.rate'?"),
        ("timing.spike.loss=1.5", "timing.spike.loss = 1.5: expected a number from 0 to 1"),
        ("timing.spike.loss=nan", "loss = nan: expected a number"),
        ("timing.spike.loss=NaN", "loss = 'NaN': expected a number"),
        ("timing.spike.loss=true", "loss = true: expected a number"),
        ("timing.spike.delay=0.3", "delay = 0.3: expected a whole number from 1 to 1,000,000"),
        ("timing.spike.delay=2.5", "delay = 2.5: expected a whole number"),
        ("timing.spike.delay=true", "delay = true: expected a whole number"),
        ("timing.spike=3", "timing.spike = 3: expected a table of delay, spread"),
        ("timing.mode=Clocked", "'reactive'. Did you mean 'clocked'?"),
        ("learning.rate=inf", "learning.rate = inf"),
        ("learning.rate=0,01", "Write decimals as 0.5"),
        ("learning.rate=[0.1,0.1,0.1,0.1]", "has 4 values, but there are 3 layers"),
        ("learning.critic=2", "expected true or false"),
        ("network.hidden=[16,8", "neither a list"),
        ("network.hidden=[16,true]", "each item a whole number"),
        ("env.options.address_bits=nan", "env.options.address_bits = nan"),
        ("episodes=40,000", "thousands as 40000"),
        ("episodes", "KEY=VALUE"),
    ],
)
def test_a_mistyped_setting_gets_its_key_its_value_and_what_is_allowed(assignment, words):
    outcome = cli("describe", "mux6", "--set", assignment)
    assert outcome.status == 2
    assert words in outcome.err


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("False", False),
        (".5", 0.5),
        ("1e-3", 0.001),
        (" clocked ", "clocked"),
        ("'3'", "3"),
        ("2027-01-04", "2027-01-04"),
        ("3 # of them", "3 # of them"),
        ("C:\\nets\\a.csv", "C:\\nets\\a.csv"),
        ("[ASHL, h1.*, 'a,b', 2, .5]", ["ASHL", "h1.*", "a,b", 2, 0.5]),
        ("{mode=clocked, a.b = [1, True]}", {"mode": "clocked", "a": {"b": [1, True]}}),
        ("auto", None),
    ],
)
def test_values_mean_what_was_typed(text, value):
    assert repr(parse_value(text)) == repr(value)


def test_changes_merge_in_order():
    reward = changed("timing.reward={delay=4}", "timing.reward={jitter=2}").timing.reward
    assert (reward.delay, reward.jitter) == (4, 2)
    assert changed("timing.step=8", "timing=auto", "timing.step=9").timing.step == 9
    assert changed("timing.step=auto").timing.step is None
    assert changed("env.options={}").env.options == {}
    assert changed("network.hidden=8").network.hidden == (8,)


def test_python_values_are_taken_and_left_unchanged():
    table = {"network": {"hidden": np.array([4, 2]), "graph": Path("a.gml")}, "timing.step": 9}
    settings = load_settings(table, {"network.unit": "signed", "seed": np.int64(3)})
    assert (settings.network.hidden, settings.network.graph) == ((4, 2), "a.gml")
    assert (settings.timing.step, settings.seed) == (9, 3)
    assert "unit" not in table["network"]


@given(st.sampled_from(keys_of(Settings)), st.text("01.e-[]{},='\" an\n\\", max_size=6))
def test_any_value_is_taken_or_refused_but_never_crashes(key, text):
    with contextlib.suppress(InputError):
        settings = changed(f"{key}={text}")
        assert load_settings(settings) == settings


def test_the_manual_lists_every_setting_and_no_other():
    manual = (Path(__file__).parents[3] / "docs" / "settings.md").read_text("utf-8")
    listed = set()
    for part in re.split(r"^## ", manual, flags=re.MULTILINE):
        tables = re.findall(r"`\[(.+?)\]`", part.partition("\n")[0]) or [""]
        if "| Key |" in part:
            names = re.findall(r"^\| `(\w+)` \|", part, re.MULTILINE)
            listed |= {f"{table}.{name}".lstrip(".") for table in tables for name in names}
    keys = keys_of(Settings)
    assert listed == {key for key in keys if not any(k.startswith(f"{key}.") for k in keys)}
