"""How fast traces are recorded, scanned and opened, how large they are, and how quick queries are.

    python benchmarks/traces.py [--only files|cycles|long] [--repeats 5] [--seed 0]

`files` records `--messages` messages of the paper's 20-64-32-1 multiplexer network in full, and
reads them back. Recording includes the simulation itself. `cycles` asks `trace why` of a random
graph of 2,000 neurons and 50,000 edges. `long` queries the late steps of multiplexer runs of
`--steps` steps that have no trace.

Times are CPU time over all threads, as the median and range of the repeats. Commands, and opening a
window, are timed in a new process, imports included. The viewer needs `chromium`.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import weightmax

ROUGH = {"jitter": 8, "loss": 0.05}
CASES = {
    "lockstep": {},
    # Signed units never send 0, so every edge is paid at every step.
    "jitter and loss, signed units": {
        "network.unit": "signed",
        "timing.mode": "reactive",
        "timing.spike": ROUGH,
        "timing.reward": {"delay": 16, **ROUGH},
    },
}
OPEN_A_WINDOW = """
import json, sys, time, weightmax
events = weightmax.load_trace(sys.argv[1], sys.argv[2]).events()
status = open("/proc/self/status").read()
print(json.dumps([len(events), time.process_time(), int(status.split("VmHWM:")[1].split()[0])]))
"""


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def measure(changes: dict[str, object], messages: int, repeats: int, path: Path) -> None:
    """The trace is recorded and read in `repeats` consecutive parts, each timed on its own."""
    simulation = weightmax.Simulation("paper-multiplexer", changes)
    count, parts, rates = simulation.society.messages, [], {"record": [], "scan": [], "stats": []}

    def record(until: float) -> None:
        while count().sent < until:
            simulation.advance(steps=200)
        recorder.flush()

    with weightmax.Recorder(simulation, path, steps="all") as recorder:
        for part in range(1, repeats + 1):
            first, before = simulation.steps, count().sent
            seconds = cpu_seconds(record, messages * part / repeats)
            parts.append(((first, simulation.steps), (count().sent - before) / 1e6))
            rates["record"].append(parts[-1][1] / seconds)
    sent, steps = count().sent, simulation.steps
    print(f"  {sent:,} messages in {steps:,} steps, {path.stat().st_size / sent:.2f} bytes each")

    trace = weightmax.load_trace(path)
    for window, millions in parts:
        rates["scan"].append(millions / cpu_seconds(sum, map(len, trace.scan(window))))
        rates["stats"].append(millions / cpu_seconds(trace.stats, window))
    for name, values in rates.items():
        print(f"  {name}: {spread(values)} million messages a second")

    command = [sys.executable, "-c", OPEN_A_WINDOW, str(path), f"{steps // 2}:{steps // 2 + 100}"]
    events, seconds, kilobytes = zip(
        *(json.loads(subprocess.check_output(command)) for _ in range(repeats)), strict=True
    )
    print(
        f"  open 100 steps ({events[0]:,} events): {spread(list(seconds))} s, "
        f"{max(kilobytes) / 1e3:.0f} MB at the peak"
    )


def measure_viewer(path: Path, repeats: int) -> None:
    from playwright.sync_api import sync_playwright

    page_path = weightmax.view(path)
    with sync_playwright() as driver:
        browser, loads = driver.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(repeats):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(page_path.as_uri(), timeout=0)
            page.wait_for_selector("#inspector .title", timeout=0)
            metrics = session.send("Performance.getMetrics")["metrics"]
            cpu = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
            loads.append((cpu, page.evaluate("viewer.readyAt") / 1000))
            shown = page.inner_text("#inspector .title")
            page.close()
    print(
        f"  viewer, {shown} in {page_path.stat().st_size / 1e6:.1f} MB: opens in "
        f"{spread([cpu for cpu, _ in loads])} s of the renderer's CPU, "
        f"{spread([wall for _, wall in loads])} s by the clock"
    )


def measure_files(options: argparse.Namespace) -> None:
    for number, (name, changes) in enumerate(CASES.items()):
        print(name)
        path = Path(f"trace-{number}.msgpack").absolute()
        measure(changes | {"seed": options.seed}, options.messages, options.repeats, path)
        if shutil.which("chromium"):
            measure_viewer(path, options.repeats)


def time_command(line: str, repeats: int) -> None:
    # Without bytecode, which pip writes as it installs, every start would parse all of Numba.
    env, seconds = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, []
    for _ in range(repeats):
        began = sum(os.times()[2:4])
        words = [sys.executable, "-m", "weightmax", *line.split()]
        subprocess.run(words, env=env, capture_output=True, check=True)
        seconds.append(sum(os.times()[2:4]) - began)
    print(f"  weightmax {line}: {spread(seconds)} s", flush=True)


def measure_cycles(options: argparse.Namespace) -> None:
    print("Acrobot for 200 steps on 2,000 neurons, each with 25 inputs from anywhere")
    draw = np.random.default_rng(7)
    edges = [(a, b) for b in range(6, 2006) for a in draw.choice(2005, 25, replace=False)]
    Path("net.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in edges))
    changes = {
        "seed": options.seed,
        "steps": 200,
        "env": {"id": "Acrobot-v1", "options": {"max_episode_steps": 50}},
        "network": {"graph": "net.csv", "sensors": list(range(6)), "outputs": [2005]},
        "timing.reward.delay": 5,
    }
    # Signed units never send 0, so they are paid far more often.
    for unit in ("bernoulli", "signed"):
        sent = weightmax.run({}, changes | {"network.unit": unit}, out=unit).messages["sent"]
        print(f"  {unit} units, {sent:,} messages")
        time_command(f"trace why {unit} --agent 9 --step 150", options.repeats)
        weightmax.record_trace(unit, "90:151", out=f"{unit}.msgpack")
        time_command(f"trace why {unit}.msgpack --agent 9 --step 150", options.repeats)


def measure_long_runs(options: argparse.Namespace) -> None:
    print(f"paper-multiplexer for {options.steps:,} steps")
    late, changes = options.steps * 95 // 100, {"episodes": options.steps, "seed": options.seed}
    lesion = {"interventions.late": {"step": late, "action": "silence", "neurons": "h1.3"}}
    began = time.process_time()
    weightmax.run("paper-multiplexer", changes, out="whole")
    kept = list(Path("whole").glob("replay/*/checkpoint*"))
    size = sum(path.stat().st_size for path in Path("whole").glob("replay/**/*.zst"))
    print(
        f"  the run takes {time.process_time() - began:.3g} s, "
        f"and keeps {len(kept)} checkpoints in {size / 1e6:.2f} MB"
    )
    weightmax.run("paper-multiplexer", changes | lesion, out="lesioned")
    time_command(f"trace why whole --agent out0 --step {late}", options.repeats)
    time_command("trace stats whole --steps -100:", options.repeats)
    time_command("trace diff whole lesioned", options.repeats)


def main() -> None:
    parts = {"files": measure_files, "cycles": measure_cycles, "long": measure_long_runs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts))
    parser.add_argument("--messages", type=int, default=100_000_000)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            parts[name](options)


if __name__ == "__main__":
    main()
