"""What the page is given: the network, interventions, curves, and a scene for each window."""

import itertools
from typing import Any

import numpy as np

from weightmax.agents.errors import InputError
from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.causes import causes_of
from weightmax.traces.columns import joined, taken
from weightmax.traces.selection import Span, agent_mask, overlap
from weightmax.traces.trace import Trace
from weightmax.viewer.curves import curves_of
from weightmax.viewer.interventions import dormant_edges, interventions_of
from weightmax.viewer.packing import packed, packed_snapshots
from weightmax.viewer.windows import INTERVENTIONS_SHOWN, Shown

_MOST_SCENES = INTERVENTIONS_SHOWN + 2
_FROM_THE_HEADER = "title mode credit step_ticks round_trip names roles neurons depths"
_COLUMN_TYPES = {
    "u1": "kind fate payment misplaced",
    "<i4": "sender receiver number delay width credited madeBy firstUse uses",
    "<f4": "value probability",
    "<f8": "tick",
}


def content_of(shown: Shown) -> dict[str, Any]:
    trace, about, selection = shown.trace, shown.trace.about, shown.trace.selection
    scenes, notes = _scenes(shown)
    if filters := selection.filters():
        notes.insert(0, f"The trace holds only {filters}, so causes are not followed.")
    return {
        **{name: about[name] for name in _FROM_THE_HEADER.split()},
        "tickSeconds": float(trace.tick_length.seconds or 0),
        "seed": str(about["seed"]),
        "weightRows": about.get("rows"),
        "attributes": list(about.get("attributes", {}).items()),
        "letters": [
            {"sender": sender, "name": name, "fields": fields}
            for sender, agent in enumerate(trace.names)
            for name, fields in trace.letters.fields.get(agent, {}).items()
        ],
        "sources": packed(trace.edges["source"], "<i4"),
        "targets": packed(trace.edges["target"], "<i4"),
        "dormant": dormant_edges(trace),
        "interventions": interventions_of(trace, shown.outcome),
        "kept": {
            "everything": selection.keeps_all,
            "agents": agent_mask(selection.agents, trace.names).tolist(),
            "kinds": selection.kinds_kept().tolist(),
            "sample": selection.sample,
        },
        "curves": curves_of(trace, shown.outcome),
        "scenes": scenes,
        "notes": notes,
        "runNotes": shown.outcome.notes if shown.outcome else [],
        "warnings": trace.warnings,
    }


def _scenes(shown: Shown) -> tuple[list[dict[str, Any]], list[str]]:
    """One for each window, and notes on what was left out."""
    trace, step_ticks, notes = shown.trace, shown.trace.step_ticks, []
    wanted = [(start * step_ticks, stop * step_ticks) for start, stop in shown.windows]
    if not (spans := overlap(wanted, trace.spans)):
        raise InputError(f"{trace.path} holds no whole tick")
    if len(spans) > _MOST_SCENES:
        notes.append(
            f"Of {len(spans)} windows, these are the first {_MOST_SCENES - 1} and the last."
        )
        spans = [*spans[: _MOST_SCENES - 1], spans[-1]]
    scenes = [_scene(trace, span, shown.most_messages) for span in spans]
    cut = [
        scene["title"]
        for scene, (_, end) in zip(scenes, spans, strict=True)
        if scene["end"] < end or any(start < end <= stop - step_ticks for start, stop in wanted)
    ]
    if cut:
        notes.append(
            f"The page takes up to {shown.most_messages:,} messages from a window, so it shows "
            f"only {' and '.join(cut)}. --steps chooses others, and --agent follows a few agents "
            "for longer."
        )
    return scenes, notes


def _bounded(trace: Trace, span: Span, most: int) -> tuple[Columns, int]:
    """The rows of as many whole steps as fit, or else of whole ticks, and the tick after them."""
    parts, count, (start, end) = [], 0, span
    for rows in trace.batches([span]):
        parts.append(rows)
        sent = rows["tick"][rows["kind"] < EventKind.FIRING]
        if count + len(sent) > most:
            end = int(sent[most - count])
            whole_steps = end - end % trace.step_ticks
            end = whole_steps if whole_steps > start else max(end, start + 1)
            break
        count += len(sent)
    rows = joined(parts)
    return taken(rows, slice(np.searchsorted(rows["tick"], end))), end


def _scene(trace: Trace, span: Span, most_messages: int) -> dict[str, Any]:
    rows, end = _bounded(trace, span, most_messages)
    causes, misplaced = causes_of(trace, rows), trace.misplaced(rows)
    uses = causes.end_use - causes.first_use
    if not trace.selection.keeps_all:
        uses[:] = 0
    letter_values = list(itertools.chain.from_iterable(trace.letters.values(rows)))
    # What the page does not read is set to 0, which takes no room.
    rows |= {
        "delay": np.maximum(rows["due"] - rows["tick"], -1),
        "width": np.where(rows["kind"] == EventKind.LETTER, rows["cause"], 0),
        "credited": np.where(misplaced, rows["credited"], 0),
        "madeBy": causes.made_by,
        "firstUse": np.where(uses > 0, causes.first_use, 0),
        "uses": uses,
        "payment": causes.payment,
        "misplaced": misplaced,
    }
    kept = rows["kind"] != EventKind.CREDIT
    columns = {
        name: packed(rows[name][kept], dtype)
        for dtype, names in _COLUMN_TYPES.items()
        for name in names.split()
    }
    first, last = span[0] // trace.step_ticks, (end - 1) // trace.step_ticks
    inside = [record for record in trace.snapshots if span[0] <= record.start <= end]
    before = [record for record in trace.snapshots if record.start < span[0]]
    title = f"steps {first:,} to {last:,}" if last > first else f"step {first:,}"
    return {
        "title": f"part of {title}" if end < span[1] and end % trace.step_ticks else title,
        "start": span[0],
        "end": end,
        "rows": columns | {"letterValues": packed(letter_values, "<f8")},
        "snapshots": packed_snapshots(trace, inside or before[-1:], ["weights", "traces"], least=2),
    }
