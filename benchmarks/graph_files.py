"""CPU seconds to read a random recurrent graph in each format, and to check it.

python benchmarks/graph_files.py [EDGES ...]
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import polars as pl
from scipy import sparse

from weightmax.building.user_graph import topology_from
from weightmax.config.graph_source import GraphSource

INPUTS_PER_NODE = 36
"""As in the brain of the adult fly."""
MOST_FOR_DOCUMENTS = 1_000_000
FLY_IDS = 720575940600000001


def graphs(edges: int, folder: Path) -> Iterator[tuple[str, Any, int]]:
    """Each format's name, the graph or its file, and the name of its first node."""
    random, nodes = np.random.default_rng(0), edges // INPUTS_PER_NODE
    source, target = np.divmod(random.choice(nodes**2, edges, replace=False), nodes)
    delay = random.integers(1, 5, edges)
    table = pl.DataFrame({"source": source, "target": target, "delay": delay})

    sparse.save_npz(folder / "net.npz", sparse.csr_array((delay, (source, target))))
    yield "npz", folder / "net.npz", 0
    table.write_csv(folder / "net.csv")
    yield "CSV", folder / "net.csv", 0
    table.with_columns(pl.col("source", "target") + FLY_IDS).write_csv(folder / "net.csv")
    yield "CSV with 18-digit ids", folder / "net.csv", FLY_IDS
    if edges > MOST_FOR_DOCUMENTS:
        return

    # Written by hand, because networkx's writers take far longer than what is measured.
    rows = table.rows()
    yield "DiGraph", nx.DiGraph((u, v, {"delay": d}) for u, v, d in rows), 0
    texts = {
        "JSON": json.dumps({"nodes": [{"id": i} for i in range(nodes)], "edges": table.to_dicts()}),
        "GraphML": '<graphml><key id="d" attr.name="delay" attr.type="int"/><graph>'
        + "".join(f'<node id="{i}"/>\n' for i in range(nodes))
        + "".join(
            f'<edge source="{u}" target="{v}"><data key="d">{d}</data></edge>\n' for u, v, d in rows
        )
        + "</graph></graphml>",
        "GML": "graph [ directed 1\n"
        + "".join(f"node [ id {i} ]\n" for i in range(nodes))
        + "".join(f"edge [ source {u} target {v} delay {d} ]\n" for u, v, d in rows)
        + "]",
    }
    for kind, text in texts.items():
        (file := folder / f"net.{kind.lower()}").write_text(text, "utf-8")
        yield kind, file, 0


def measure(edges: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for kind, graph, first in graphs(edges, Path(folder)):
            file, given = (str(graph), None) if isinstance(graph, Path) else (None, graph)
            sensors, outputs = tuple(range(first, first + 6)), (first + 6,)
            start = time.process_time()
            topology_from(given, GraphSource(graph=file, sensors=sensors, outputs=outputs))
            seconds[kind] = time.process_time() - start
    return seconds


if __name__ == "__main__":
    measure(2_000)  # loads the libraries
    for size in map(int, sys.argv[1:] or [100_000, 5_000_000]):
        times = ", ".join(f"{kind} {seconds:.2f}" for kind, seconds in measure(size).items())
        print(f"{size:,} edges: {times}", flush=True)
