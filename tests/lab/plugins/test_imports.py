"""Only what the user names is imported."""

import json
import sys
from pathlib import Path

import networkx as nx
import pytest
from own_modules import forgetful_imports  # noqa: F401
from support import cli

import weightmax
from weightmax import InputError
from weightmax.plugins import imports

MODULE = """
from os import getcwd
from pathlib import Path

import gymnasium
import weightmax

Path("imported").touch()
print("noise on standard output")
gymnasium.registry.pop("Theirs-v0", None)
gymnasium.register("Theirs-v0", "weightmax.envs.multiplexer:Multiplexer")

def unit(drive, u):
    return float(u < 0.5), 0.0

def payment(w, z, reward):
    return w * z * reward

class agent(weightmax.PythonAgent):
    def on_mail(self, inbox, outbox):
        outbox.spike(1)
"""
TINY = ["mux6", "--set", "episodes=20", "--set", "env.options.address_bits=1"]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The module is on Python's path, so only the guard keeps it out."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "theirs.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path / "site")


def forget():
    imports._allowed.clear()
    del sys.modules["theirs"]
    Path("imported").unlink()


def assert_refused(outcome):
    assert outcome.status == 2
    assert "--import theirs" in outcome.err
    assert not Path("imported").exists()


@pytest.mark.parametrize("part", ["unit", "payment", "agent"])
def test_a_graph_file_and_its_run_folder_need_the_option(installed, part):
    graph = nx.DiGraph([("s0", "h"), ("s1", "h"), ("s2", "h"), ("h", "out")])
    graph.nodes["h"][part] = f"theirs:{part}"
    nx.write_graphml(graph, "net.graphml")
    command = [*TINY, "--set", "network.graph=net.graphml", "--set", "learning.rate=0.01"]
    assert_refused(cli("run", *command))
    assert_refused(cli("describe", *command))
    assert cli("run", *command, "--import", "theirs", "--out", "run", "--json").json["steps"] == 20
    forget()
    assert weightmax.load_run("run").steps == 20
    assert_refused(cli("evaluate", "run"))
    assert cli("evaluate", "run", "--import", "theirs").status == 0


@pytest.mark.parametrize(
    "setting",
    ["env.id=theirs:Theirs-v0", "network.unit=theirs:unit", "network.groups.g.agent=theirs:agent"],
)
def test_settings_import_when_typed_but_not_when_stored(installed, setting):
    assert cli("run", *TINY, "--set", setting, "--out", "run").status == 0
    forget()
    assert_refused(cli("evaluate", "run"))
    with pytest.raises(InputError, match="allow_import"):
        weightmax.run(weightmax.load_run("run").settings)
    Path("run/result.json").unlink()
    assert_refused(cli("resume", "run"))
    assert cli("resume", "run", "--import", "theirs").status == 0


def test_an_experiment_file_imports_nothing_that_lies_beside_it():
    Path("theirs.py").write_text(MODULE)
    Path("e.toml").write_text('preset = "mux6"\nepisodes = 5\nnetwork.unit = "theirs:unit"')
    assert_refused(cli("run", "e.toml"))
    path = sys.path.copy()
    assert cli("run", "e.toml", "--import", "theirs").status == 0
    assert sys.path == path
    assert imports.allowed_imports() == {"theirs": str(Path("theirs.py").resolve())}


def test_a_run_folder_is_never_searched(monkeypatch):
    weightmax.run("mux6", {"episodes": 5}, out="run")
    Path("run/theirs.py").write_text(MODULE)
    assert cli("evaluate", "run", "--import", "theirs").status == 2
    monkeypatch.chdir("run")
    assert cli("evaluate", ".", "--import", "theirs").status == 2
    assert "theirs" not in sys.modules


@pytest.mark.parametrize(
    "name", ["os:getcwd", "theirs:getcwd", "theirs:Path.cwd", "theirs:__name__"]
)
def test_allowing_a_module_allows_only_what_it_defines(installed, name):
    weightmax.allow_import("theirs")
    with pytest.raises(InputError, match=r"--import os|not a class or function that theirs"):
        imports.find(name, "unit")


def test_a_file_finds_its_neighbours_and_cannot_replace_a_library():
    Path("code").mkdir()
    Path("code/mine.py").write_text("from helper import one\ndef f(): return one")
    Path("code/helper.py").write_text("one = 1")
    weightmax.allow_import("code/mine.py")
    assert imports.find("mine:f", "unit")() == 1
    Path("code/json.py").write_text("")
    with pytest.raises(InputError, match="'json' is already"):
        weightmax.allow_import("code/json.py")
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("source", "option", "message"),
    [
        ("x = 1\n1 / 0", "mine", "ZeroDivisionError: division by zero (at "),
        ("def f(:", "mine.py", "line 1"),
        ("", "nowhere", "neither on Python's path nor in the current folder"),
        ("", "mine:f", "write 'mine' alone"),
        ("", "absent.py", "no such Python file"),
        ("def flip(drive, u): ...", "mine", "mine has no 'flop'. Did you mean 'flip'?"),
    ],
)
def test_mistakes_are_named(source, option, message):
    Path("mine.py").write_text(source)
    outcome = cli("run", *TINY, "--set", "network.unit=mine:flop", "--import", option)
    assert outcome.status == 2
    assert message in outcome.err


def test_lambdas_keep_their_own_names():
    first, second = (lambda: 1), (lambda: 2)
    names = [imports.name_of(function) for function in (first, second, first)]
    assert [imports.find(name, "unit")() for name in names] == [1, 2, 1]
