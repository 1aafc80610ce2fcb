"""Results of one version of the code are never mixed with another's."""

import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from own_modules import forgetful_imports  # noqa: F401
from support import cli
from sweep_support import fingerprints

import weightmax
from weightmax import InputError
from weightmax.jit import sources
from weightmax.storage import checkpoints, identity
from weightmax.traces.replay_checkpoints import stored_hashes

ROOT = Path(__file__).parents[3]
UNIT = """
from mine_helper import TABLE
GAIN = 1.0
def unit(drive, u):
    fired = float(u < 0.5 + 0.1 * GAIN * TABLE[0])
    return fired, fired - 0.5
"""
OWN = {"steps": 300, "network.hidden": [2, 2], "network.unit": "mine:unit"}
EDITS = {
    "function": ("mine.py", "0.1 *", "0.3 *"),
    "constant": ("mine.py", "GAIN = 1.0", "GAIN = 3.0"),
    "neighbour": ("mine_helper.py", "1.0", "3.0"),
}


@pytest.fixture(autouse=True)
def own_files(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(UNIT)
    Path("mine_helper.py").write_text("TABLE = [1.0]")


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def import_afresh():
    for name in ("mine", "mine_helper"):
        sys.modules.pop(name, None)
    weightmax.allow_import("mine.py")


def sweep(**options):
    return weightmax.sweep("mux6", OWN, **{"seeds": 2, "workers": 1, "out": "out", **options})


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("imported_first", [False, True])
def test_rows_of_the_old_code_are_not_taken_for_the_new(kind, imported_first, monkeypatch):
    if imported_first:  # and edited before weightmax has seen the file
        monkeypatch.syspath_prepend(Path.cwd())
        importlib.import_module("mine")
        edit(*EDITS[kind])
    weightmax.allow_import("mine.py")
    edit(*EDITS[kind])
    sweep(seeds=1)
    import_afresh()
    before = files_in("out")
    with pytest.raises(InputError, match=r"your code changed, and .* now gives another result"):
        sweep()
    assert files_in("out") == before


@pytest.mark.parametrize(
    "statement",
    [
        "lazy from mine_helper import TABLE",
        "import math; from mine_helper import TABLE",
        "if True: from mine_helper import TABLE",
    ],
)
def test_a_neighbour_is_found_however_it_is_imported(statement):
    edit("mine.py", "from mine_helper import TABLE", statement)
    import_afresh()
    assert [*sources.reached_from(["mine"], sources.is_users)] == ["mine", "mine_helper"]
    assert not sweep(seeds=1).failures
    edit(*EDITS["neighbour"])
    import_afresh()
    with pytest.raises(InputError, match="your code changed"):
        sweep()


def test_a_digest_is_the_same_before_and_after_a_lazy_import_has_happened(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    script = "lazy from mine_helper import TABLE\nlazy import absent\ndef f(): TABLE or absent"
    exec(script, scope := {"__name__": "__main__"})
    before = identity.code_of([scope["f"]])[0]
    scope["f"]()
    assert identity.code_of([scope["f"]])[0] == before
    scope["TABLE"][0] = 3.0
    assert identity.code_of([scope["f"]])[0] != before


def test_an_edit_that_changes_no_result_keeps_the_sweep(caplog):
    caplog.set_level("INFO", "weightmax.runs")
    import_afresh()
    first = sweep(seeds=1)
    import_afresh()
    sweep(seeds=1)
    assert "check" not in caplog.text
    edit("mine.py", "GAIN = 1.0", "GAIN = 1.0  # a comment")
    import_afresh()
    assert fingerprints(sweep())[:1] == fingerprints(first)
    assert "your code changed, so the stored runs are done again as a check" in caplog.text


def test_one_row_that_does_not_reproduce_is_enough(monkeypatch):
    import_afresh()
    sweep(seeds=3)
    weightmax.sweep("mux6", OWN, seeds=[7], workers=1, out="other")
    shutil.copy("other/runs/point-0-seed-7.msgpack.zst", "out/runs/point-0-seed-2.msgpack.zst")
    monkeypatch.setattr(identity, "product_code", lambda: "another release")
    with pytest.raises(InputError, match=r"weightmax's source changed, .* with seed 2 now gives"):
        sweep(seeds=4)


@pytest.mark.parametrize(
    ("kind", "imported_first"), [("neighbour", False), ("function", True), ("constant", True)]
)
def test_workers_never_run_another_version_than_the_one_in_memory(
    kind, imported_first, monkeypatch
):
    monkeypatch.syspath_prepend(Path.cwd())
    (importlib.import_module if imported_first else weightmax.allow_import)("mine")
    edit(*EDITS[kind])
    weightmax.allow_import("mine")
    with pytest.raises(InputError, match=r"the module mine\w* is no longer as in .*Reload it"):
        sweep(workers=2)
    assert not Path("out").exists()


def stop_at_step_280(monkeypatch):
    def look(self, simulation):
        if simulation.steps == 280:
            checkpoints.save(self.folder, simulation)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpointer, "next_stop", lambda _, run: 280 * run.society.step)
        patch.setattr(checkpoints.Checkpointer, "look", look)
        weightmax.run("mux6", OWN, out="run", trace={"steps": ":3"})


@pytest.mark.parametrize("kind", EDITS)
def test_a_resume_after_an_edit_is_wholly_the_new_codes_run(kind, monkeypatch, caplog):
    import_afresh()
    stop_at_step_280(monkeypatch)
    old_hashes = stored_hashes(Path("run"))
    edit(*EDITS[kind])
    import_afresh()
    resumed = weightmax.resume("run")
    assert "parted" in caplog.text
    fresh = weightmax.run("mux6", OWN, out="fresh", trace={"steps": ":3"})
    assert resumed.fingerprint == fresh.fingerprint
    hashes = stored_hashes(Path("run"))
    assert hashes == stored_hashes(Path("fresh")) and hashes[256] != old_hashes[256]
    events = [weightmax.load_trace(f"{name}/trace.msgpack").events() for name in ("run", "fresh")]
    assert len(events[0]) and events[0].equals(events[1])


def test_a_resume_with_the_same_code_loads_its_checkpoint(monkeypatch, caplog):
    import_afresh()
    stop_at_step_280(monkeypatch)
    import_afresh()
    assert weightmax.resume("run").fingerprint == weightmax.run("mux6", OWN).fingerprint
    assert "replay" not in caplog.text


def test_a_scripts_code_is_known_by_all_that_it_uses():
    script = """
import functools, numba, numpy as np
WORDS, RATES, SHAPE, unused = {"a", "b"}, {"x": [1]}, np.ones(2), 1
@numba.njit
def inner(x): return x + 1
class Base:
    width = 2
    @property
    def rate(self): return RATES["x"]
class Mine(Base):
    step = functools.partial(inner, 3)
    def act(self, by=4): return [WORDS, SHAPE, self.unused, Mine]
"""

    def digest(text):
        exec(text, scope := {"__name__": "__main__"})
        return identity.code_of([scope["Mine"]])[0]

    assert digest(script) == digest("# moved down\n" + script.replace("ones(2), 1", "ones(2), 0"))
    edits = [('"b"', '"c"'), ("[1]", "[0]"), ("ones", "zeros"), ("x + 1", "x - 1")]
    edits += [("width = 2", "width = 3"), ("inner, 3", "inner, 4"), ("by=4", "by=5")]
    digests = {digest(script), *(digest(script.replace(*change)) for change in edits)}
    assert len(digests) == len(edits) + 1


def test_a_half_done_sweep_of_release_0_1_0_is_finished_as_that_release_would_have():
    shutil.copytree(ROOT / "tests/samples/stopped-sweep-1", "out")
    assert weightmax.load_sweep("out").missing == 1
    arguments = ["sweep", "mux6", "--set", "episodes=200", "--vary", "timing.spike.delay=1,8"]
    arguments += ["--set", "network.groups.few={unit=signed,share=0.02}", "--workers", 1]
    arguments += ["--seeds", 2, "--out", "out", "--json"]
    before = files_in("out")
    assert "episodes is 200 there and 201 here" in cli(*arguments, "--set", "episodes=201").err
    assert "gives another result" in cli(*arguments, "--set", "learning.critic=true").err
    assert files_in("out") == before
    first, again = cli(*arguments), cli(*arguments)
    assert [row["fingerprint"] for row in first.json] == [
        "f2953178cc5f349d",
        "ad732d635219f1fb",
        "6e92ce93b27ab4e4",
        "662d21f3b2051dd5",
    ]
    assert "begun by release 0.1.0" in first.err and "check" not in again.err
    assert first.json == again.json


@pytest.mark.slow
def test_an_edit_to_weightmax_itself_is_noticed_by_a_sweep():
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "lab", "weightmax", ignore=unwanted)
    for part in ("jit", "agents", "envs", "runtime"):
        shutil.copytree(ROOT / part, f"weightmax/{part}", ignore=unwanted)
    program = "import weightmax.cli; weightmax.cli.main()"
    command = [sys.executable, "-B", "-c", program, "sweep", "mux6", "--set", "episodes=50"]
    command += ["--workers", "1", "--out", "out", "--json", "--seeds"]
    assert len(json.loads(subprocess.check_output([*command, "1"]))) == 1
    edit("weightmax/results.py", "hashlib.sha256(", "hashlib.sha512(")
    refused = subprocess.run([*command, "2"], capture_output=True, text=True)
    assert refused.returncode == 2
    assert "weightmax's source changed, and the run of point 0" in refused.stderr
