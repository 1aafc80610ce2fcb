"""What the tests of sweeps share."""

import time
from pathlib import Path

import weightmax

SHORT = {"episodes": 300}
GRAPH = "source,target\n" + "".join(
    [f"s{i},h{j}\n" for i in range(6) for j in range(3)] + [f"h{j},out\n" for j in range(3)]
)


def quick(**options):
    return weightmax.sweep("mux6", SHORT, **{"seeds": 2, "workers": 1, **options})


def fingerprints(sweep):
    return sweep.table["fingerprint"].to_list()


def write_world(name):
    """The module `name` and the experiment coin.toml, in the current folder."""
    module = Path(f"{name}.py").resolve()
    module.write_text(Path(__file__).with_name("sweep_world.py").read_text())
    Path("coin.toml").write_text(
        f"episodes = 40\nnetwork.hidden = [3]\nlearning.critic = false\n"
        f"[env]\nid = '{name}/Coin-v0'\noptions.marks = '{Path.cwd()}'\n"
    )
    return module


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
