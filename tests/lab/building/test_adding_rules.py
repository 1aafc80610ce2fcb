"""A learning rule is one entry, and a neuron's traits follow the settings by name."""

import re
from pathlib import Path

import pytest

from weightmax import InputError, Simulation, run
from weightmax.agents import payments
from weightmax.building import rules


class Cubes(rules.Rule):
    ignores = ("learning.feedback_discount", "learning.weight_decay")

    def payment(self, learning):
        return payments.power_norm


def test_a_new_rule_needs_only_its_entry(monkeypatch):
    monkeypatch.setitem(rules.RULES, "cubes", Cubes)
    changes = {"episodes": 50, "learning.norm": 3}
    own = run("mux6", changes | {"learning.rule": "cubes"})
    assert own.fingerprint == run("mux6", changes).fingerprint
    assert own.fingerprint != run("mux6", {"episodes": 50}).fingerprint
    noted = Simulation("mux6", {"learning.rule": "cubes", "learning.weight_decay": 0.1})
    assert noted.notes == ["learning.weight_decay has no effect under learning.rule = 'cubes'"]


def test_an_unknown_rule_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match=r"'weightmax': expected one of .*mean 'weight-max'"):
        Simulation("mux6", {"learning.rule": "weightmax"})


def test_only_the_rules_read_the_name_of_the_rule():
    sources = Path(rules.__file__).parents[1].rglob("*.py")
    reading = re.compile(r"learning\.rule\)? *(==|!=|in |not in )")
    assert [path.name for path in sources if reading.search(path.read_text("utf-8"))] == [
        "rules.py"
    ]


def test_traits_take_the_settings_of_their_names():
    changes = {"learning.trace_decay": 0.5, "learning.entropy": 2, "network.noise": [1, 2, 3]}
    agents = Simulation("mux6", changes).agents
    traits = [agents[name].traits for name in ("h1.0", "h2.0", "out0")]
    assert [(one.trace_decay, one.noise, one.entropy) for one in traits] == [
        (0.5, 1, 0),
        (0.5, 2, 0),
        (0.5, 3, 2),
    ]
