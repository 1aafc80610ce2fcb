"""How fast traces are recorded, scanned and opened, and how large they are.

    python benchmarks/traces.py [--messages 100000000] [--repeats 5] [--seed 0]

Each case is the paper's 20-64-32-1 multiplexer network, recorded in full. Recording includes the
simulation itself. Times are CPU time over all threads, as the median and range of the repeats;
opening a window is timed in a new process, imports included. The viewer needs `chromium`.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, changes in CASES.items():
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trace.msgpack")
            measure(changes | {"seed": options.seed}, options.messages, options.repeats, path)
            if shutil.which("chromium"):
                measure_viewer(path, options.repeats)


if __name__ == "__main__":
    main()
