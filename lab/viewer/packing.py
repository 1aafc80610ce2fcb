"""Arrays and snapshots as text that the page turns back into typed arrays."""

import base64
import gzip
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from weightmax.runtime.formats.trace_file import IndexEntry
from weightmax.traces.trace import Trace

_NUMBERS_IN_SNAPSHOTS = 500_000


def packed(values: ArrayLike, dtype: str) -> dict[str, str]:
    """All the first bytes come first, then all the second, and so on, which compresses better."""
    array = np.asarray(values, dtype).reshape(-1, 1)
    data = gzip.compress(array.view(np.uint8).T.tobytes(), compresslevel=3, mtime=0)
    return {"type": dtype, "gzip": base64.b64encode(data).decode()}


def packed_snapshots(
    trace: Trace, records: list[IndexEntry], columns: list[str], least: int
) -> dict[str, Any]:
    """`columns` and the agents' own arrays, from as many of `records` as fit, evenly chosen."""
    sample = trace.snapshot(records[0]) if records else {}
    in_states = sum(len(array) for name, array in sample.items() if name.startswith("state/"))
    fitting = _NUMBERS_IN_SNAPSHOTS // (len(columns) * len(trace.edges["source"]) + in_states)
    count = min(len(records), max(fitting, least), 250)
    records = [records[place] for place in np.linspace(0, len(records) - 1, count).astype(int)]
    read = [trace.snapshot(record) for record in records]
    sizes = [{(name, len(array)) for name, array in each.items()} for each in read]
    steady = sorted(set.intersection(*sizes)) if read else []
    states = [(name, size) for name, size in steady if name.startswith("state/")]
    for each in read:
        each["states"] = np.concatenate([np.zeros(0), *(each[name] for name, _ in states)])
    layout = [(name.split("/", 2), size) for name, size in states]
    return {
        "ticks": [record.start for record in records],
        "columns": {
            name: packed([each[name] for each in read], "<f4")
            for name in [*columns, "norms", "states"]
        },
        "layout": [{"node": int(node), "name": name, "size": n} for (_, node, name), n in layout],
    }
