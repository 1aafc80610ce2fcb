"""Every example in docs/extending.md, as a reader would save and run it."""

import re
import shlex
from pathlib import Path

import pytest
from own_modules import forgetful_imports  # noqa: F401
from support import cli

import weightmax

PAGE = (Path(__file__).parent.parent / "docs" / "extending.md").read_text("utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(?:# (\S+)\n)?(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def saved_files(in_a_fresh_folder):
    for _, name, text in BLOCKS:
        if name:
            with Path(name).open("a", encoding="utf-8") as file:
                file.write(text)


def test_the_examples_run(capsys):
    commands = [line for kind, _, text in BLOCKS if kind == "console" for line in text.splitlines()]
    programs = [text for kind, name, text in BLOCKS if kind == "python" and not name]
    assert commands and programs
    for command in commands:
        outcome = cli(*shlex.split(command.replace("--workers 2", "--workers 1"))[2:])
        assert outcome.status == 0, f"{command}\n{outcome.err}"
    for program in programs:
        exec(program, {})
    assert capsys.readouterr().out.count("h2.") == 2


@pytest.mark.slow
def test_worker_processes_give_the_same_runs():
    weightmax.allow_import("my_kinds")
    here, there = (
        weightmax.sweep("mixed.toml", seeds=2, workers=workers, out=f"on-{workers}")
        for workers in (1, 2)
    )
    assert not there.failures
    assert [run.summary["fingerprint"] for run in there.runs] == [
        run.summary["fingerprint"] for run in here.runs
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "group",
    [
        {"unit": "my_kinds:ternary"},
        {"nodes": "*", "payment": "my_kinds:capped"},
        {"nodes": "h2.*", "agent": "my_kinds:PlainNeuron"},
    ],
)
def test_each_example_learns(group):
    weightmax.allow_import("my_kinds")
    changes = {"network.groups.mine": group, "network.hidden": [16, 4], "episodes": 20_000}
    assert weightmax.run("mux6", changes).final_return > 0.6
