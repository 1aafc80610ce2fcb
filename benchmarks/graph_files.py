"""CPU seconds to read a random recurrent graph, and to build a simulation from it.

python benchmarks/graph_files.py [EDGES ...]
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import weightmax
from weightmax.building.user_graph import topology_from
from weightmax.config.graph_source import GraphSource

INPUTS_PER_NODE = 100
SENSORS, OUTPUTS = tuple(f"n{i}" for i in range(6)), ("n6",)


def sources(edges: int, folder: Path) -> dict[str, Any]:
    random, nodes = np.random.default_rng(0), edges // INPUTS_PER_NODE
    pairs = random.choice(nodes**2, edges, replace=False).tolist()
    delays = random.integers(1, 5, edges).tolist()
    rows = [(p // nodes, p % nodes, delay) for p, delay in zip(pairs, delays, strict=True)]
    # Written by hand, because networkx's writers take far longer than what is measured.
    node_link = {
        "nodes": [{"id": f"n{i}"} for i in range(nodes)],
        "edges": [{"source": f"n{u}", "target": f"n{v}", "delay": d} for u, v, d in rows],
    }
    texts = {
        "csv": "source,target,delay\n" + "".join(f"n{u},n{v},{d}\n" for u, v, d in rows),
        "quoted.csv": "source,target,delay\n" + "".join(f'"n{u}","n{v}",{d}\n' for u, v, d in rows),
        "json": json.dumps(node_link),
        "graphml": '<graphml><key id="d" attr.name="delay" attr.type="int"/><graph>'
        + "".join(f'<node id="n{i}"/>\n' for i in range(nodes))
        + "".join(
            f'<edge source="n{u}" target="n{v}"><data key="d">{d}</data></edge>\n'
            for u, v, d in rows
        )
        + "</graph></graphml>",
        "gml": "graph [ directed 1\n"
        + "".join(f'node [ id {i} label "n{i}" ]\n' for i in range(nodes))
        + "".join(f"edge [ source {u} target {v} delay {d} ]\n" for u, v, d in rows)
        + "]",
    }
    for kind, text in texts.items():
        (folder / f"net.{kind}").write_text(text, "utf-8")
    graph = nx.DiGraph((f"n{u}", f"n{v}", {"delay": d}) for u, v, d in rows)
    return {"DiGraph": graph} | {kind: folder / f"net.{kind}" for kind in texts}


def measure(edges: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for kind, source in sources(edges, Path(folder)).items():
            start = time.process_time()
            file, graph = (str(source), None) if isinstance(source, Path) else (None, source)
            topology = topology_from(
                graph, GraphSource(graph=file, sensors=SENSORS, outputs=OUTPUTS)
            )
            seconds[kind] = time.process_time() - start
    start = time.process_time()
    weightmax.Simulation("mux6", {"learning.rate": 0.01, "timing.step": None}, graph=topology)
    return seconds | {"then the agents": time.process_time() - start}


if __name__ == "__main__":
    measure(10_000)  # loads the kernels
    for size in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        times = ", ".join(f"{kind} {seconds:.2f}" for kind, seconds in measure(size).items())
        print(f"{size:,} edges: {times}", flush=True)
