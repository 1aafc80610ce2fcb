"""weightmax as users get it: installed far from the checkout, and called from a notebook."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import weightmax

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
BIN = "Scripts" if os.name == "nt" else "bin"

# For each demo, a call that ends as its `main` does, in far less time.
TINY_DEMOS = {
    "clocks": "demo.RATES = demo.RATES[:1]; demo.compare(out, 1, 1, episodes=20)",
    "cnr": "demo.main(out, False, steps=500, seeds=2, delays=[2])",
    "cooperation": "demo.main(out, False, episodes=400)",
    "delay": (
        "first = demo.studies(False)[0]; changes = first.changes | {'episodes': 200};"
        "demo.compare(out, [first._replace(changes=changes, decays=(0.5,))], 1, 1, 2)"
    ),
    "economy": "demo.main(out, False, episodes=200, seeds=2)",
    "free-riders": "demo.main(out, False, episodes=200, seeds=2)",
    "invisible-hand": "demo.investigate(out, seeds=2, sampled_seeds=2, batches=4, widest=4)",
    "lesion": "demo.main(out, False, seeds=2, episodes=400)",
    "paper": "demo.QUICK_EPISODES = dict.fromkeys(demo.QUICK_EPISODES, 10); demo.main(out, False)",
    "slow-clocks": "demo.compare(out, [1, 12], seeds=1, changes={'steps': 1000})",
    "worm": "demo.main(out, False, seeds=2, episodes=200)",
}
RUN_DEMOS = """
import importlib, pathlib, sys
import weightmax.sweeps.running

weightmax.sweeps.running.cores = lambda: 1
for name, call in zip(sys.argv[1::2], sys.argv[2::2]):
    demo = importlib.import_module("weightmax.demos." + name.replace("-", "_"))
    out = pathlib.Path(name)
    out.mkdir()
    exec(call)
"""
OWN_SCRIPT = """
import agents, envs, weightmax

assert (agents.OWNER, envs.OWNER) == ("mine", "mine")
print(weightmax.__file__)
for engine in ("compiled", "trio"):
    print(weightmax.run("mux6", {"episodes": 50}, engine=engine).fingerprint)
"""


def sh(*command, cwd=None):
    unwanted = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    env = {key: value for key, value in os.environ.items() if key not in unwanted}
    if isinstance(program := command[0], Path):  # its kernels are of no use to any later run
        env["NUMBA_CACHE_DIR"] = str(program.parent.parent / "kernels")
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """A folder with a virtual environment, and the project's files as a git repository."""
    place = tmp_path_factory.mktemp("installation")
    source = place / "source"
    unshipped = shutil.ignore_patterns(".*", "build", "dist", "runs", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, ignore=unshipped)
    sh("git", "init", "-q", cwd=source)
    sh("git", "add", ".", cwd=source)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    sh("git", *author, "commit", "-q", "--no-gpg-sign", "--no-verify", "-m", "All", cwd=source)
    sh("uv", "venv", "-q", "--python", sys.executable, "venv", cwd=place)
    return place


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, place):
    """The folder of its programs. Only weightmax itself is replaced between the two ways."""
    if request.param == "wheel":
        sh("uv", "build", "-q", "--python", sys.executable, "-o", "dist", "source", cwd=place)
        (what,) = (place / "dist").glob("*.whl")
    else:
        what = f"git+{(place / 'source').as_uri()}"
    into = ("--python", "venv", "--reinstall-package", "weightmax")
    sh("uv", "pip", "install", "-q", *into, what, cwd=place)
    return place / "venv" / BIN


def test_every_demo_runs_and_draws(installed):
    names = [line.split()[0] for line in sh(installed / "weightmax", "demo", "--list").splitlines()]
    assert len(names) == len(list((ROOT / "demos").glob("[!_]*.py")))
    calls = [word for name in names for word in (name, TINY_DEMOS[name])]
    sh(installed / "python", "-c", RUN_DEMOS, *calls)
    assert [name for name in names if not any(Path(name).glob("*.png"))] == []


def test_the_viewer_opens(installed):
    from playwright.sync_api import sync_playwright

    sh(installed / "weightmax", "run", "mux6", "--set", "episodes=20", "--trace", "--out", "run")
    sh(installed / "weightmax", "view", "run", "--no-open")
    chromium = shutil.which("chromium")
    assert chromium, "there is no `chromium` on the PATH"
    with sync_playwright() as driver:
        page, faults = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(Path("run/view.html").resolve().as_uri())
        page.wait_for_selector("#inspector .title")
        assert "out0" in page.evaluate("viewer.run.names")
    assert not faults


def test_a_script_may_have_its_own_agents_and_envs(installed):
    for folder in map(Path, ["agents", "envs"]):
        folder.mkdir()
        (folder / "__init__.py").write_text('OWNER = "mine"')
    Path("script.py").write_text(OWN_SCRIPT)
    home, compiled, on_trio = sh(installed / "python", "script.py").splitlines()
    assert Path(home).resolve().is_relative_to(installed.parent.resolve())
    assert compiled == on_trio


def test_a_notebook_can_use_both_engines_while_its_event_loop_runs():
    from nbclient import NotebookClient
    from nbformat.v4 import new_code_cell, new_notebook

    cells = [
        "import asyncio, weightmax\nasyncio.get_running_loop().is_running()",
        "weightmax.run('mux6', {'episodes': 50}, out='run', progress=True).fingerprint",
        "weightmax.run('mux6', {'episodes': 50}, engine='trio', progress=True).fingerprint",
        "simulation = weightmax.Simulation('mux6', {'episodes': 50}, engine='trio')\n"
        "simulation.advance(episodes=20)\n"
        "(await asyncio.to_thread(simulation.run)).fingerprint",
        "weightmax.sweep('mux6', {'episodes': 50}, seeds=2, workers=2).table['fingerprint'][0]",
        "len(weightmax.load_trace('run', 7).events(kinds='firing', agents='out0'))",
        "weightmax.report('run').is_file() and weightmax.view('run').is_file()",
    ]
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, kernel_name="python3", startup_timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    values = [out.data["text/plain"] for out in outputs if out.output_type == "execute_result"]
    fingerprint = repr(weightmax.run("mux6", {"episodes": 50}).fingerprint)
    assert values == ["True", *[fingerprint] * 4, "1", "True"]
    assert [out.text for out in outputs if out.get("name") == "stderr"] == []
