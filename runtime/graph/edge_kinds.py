"""What a graph's own attributes say about its edges: which count, and which go both ways.

A connectome lists edges of several kinds. A chemical synapse goes from one cell to another. A gap
junction joins two cells, and is listed once by some authors and from both ends by others. One pair
of cells can have a row for each kind.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.agents.errors import InputError
from weightmax.envs.text.names import is_missing, key_of, listing, nearest
from weightmax.runtime.graph.raw import Column, RawGraph, among, name_of, repeated, values_of

_KIND_KEYS = ("type", "typ", "kind", "synapse", "synapsetype", "syntype", "connectiontype")
_GAP_JUNCTIONS = ("electrical", "electric", "electricalsynapse", "gap", "gapjunction", "gj", "ej")
_TWO_WAY_KINDS = (*_GAP_JUNCTIONS, "elec", "gapjunctions", "undirected", "mutual")
_TWO_WAY = {
    **dict.fromkeys((*_KIND_KEYS, "edgetype", "interaction"), _TWO_WAY_KINDS),
    "directed": ("false", "0", "no"),
    "undirected": ("true", "1", "yes"),
}
"""By attribute, the values that make an edge go both ways. All are in the form of `key_of`."""


def _spelled(value: Any) -> str:
    """A form in which `Chemical` equals `chemical`, and 4.0 equals `4`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if is_missing(value) else name_of(value).strip().casefold()


def _distinct_values(column: Column) -> tuple[list[Any], set[Any]]:
    values = values_of(column)
    try:
        return values, set(values)
    except TypeError:  # some are lists or tables
        values = list(map(_spelled, values))
        return values, set(values)


def _where(column: Column, test: Callable[[str], bool]) -> NDArray[np.bool_]:
    """Which values pass the `test`, which sees each distinct one once, as `_spelled` gives it."""
    values, distinct = _distinct_values(column)
    passing = {value for value in distinct if test(_spelled(value))}
    if not passing:
        return np.zeros(len(values), bool)
    return np.fromiter(map(passing.__contains__, values), bool, len(values))


def key_named(setting: str, name: str, keys: Collection[str], owners: str) -> str:
    """The one of `keys` that a setting means by `name`."""
    alike = [name] if name in keys else [key for key in keys if key_of(key) == key_of(name)]
    if len(alike) > 1:
        raise InputError(f"{setting} names {name!r}, which could be any of {listing(alike)}")
    if not alike:
        raise InputError(
            f"{setting} names the attribute {name!r}, but the {owners} have "
            f"{listing(keys) or 'none'}.{nearest(name, map(str, keys))}"
        )
    return alike[0]


def having(setting: str, column: Column, wanted: Any) -> NDArray[np.bool_]:
    """Where `column` holds the `wanted` value, or one of several. Each must occur."""
    values = wanted if isinstance(wanted, list | tuple) else [wanted]
    present = {_spelled(value): value for value in _distinct_values(column)[1]}
    for value in values:
        if _spelled(value) not in present:
            known = sorted(str(own) for text, own in present.items() if text)
            raise InputError(
                f"{setting} = {value!r}, but the values are {listing(known)}."
                f"{nearest(str(value), known)}"
            )
    return _where(column, set(map(_spelled, values)).__contains__)


def kept(raw: RawGraph, keep: Mapping[str, Any]) -> RawGraph:
    """The edges that have one of the given values for each attribute in `keep`.

    Nodes that lose all their edges go too, as if the other rows of an edge list were deleted.
    """
    if not keep:
        return raw
    chosen = np.ones(len(raw.source), bool)
    for name, wanted in keep.items():
        key = key_named("network.keep", name, raw.columns, "edges")
        chosen &= having(f"network.keep.{name}", raw.columns[key], wanted)
        raw = raw.using([key])
    if not chosen.any():
        raise InputError(f"network.keep = {dict(keep)} keeps no edge")
    stays = np.ones(len(raw.names), bool)
    stays[raw.source] = stays[raw.target] = False
    raw = raw.with_edges(np.flatnonzero(chosen))
    stays[raw.source] = stays[raw.target] = True
    number, nodes = np.cumsum(stays, dtype=np.int32) - 1, np.flatnonzero(stays).tolist()
    return replace(
        raw,
        names=[raw.names[node] for node in nodes],
        nodes=[raw.nodes[node] for node in nodes],
        source=number[raw.source],
        target=number[raw.target],
    )


def without_receivers_rows(raw: RawGraph) -> RawGraph:
    """Leave out the second listing of each synapse in a table in WormAtlas's form.

    There a synapse is a row of type S or Sp from its sender, and again a row of type R or Rp
    that names its receiver first. Read as an edge, the second would point backward.
    """
    for key, column in raw.columns.items():
        if key_of(key) in _KIND_KEYS:
            kinds = set(map(_spelled, _distinct_values(column)[1]))
            if {"sp", "rp"} <= kinds <= {"s", "sp", "r", "rp", "ej", "nmj"}:
                again = _where(column, lambda kind: kind in ("r", "rp"))
                note = (
                    f"{again.sum():,} rows of {key} R or Rp are left out: they list the synapses "
                    "of S and Sp again, from the receiver's end"
                )
                return raw.with_edges(np.flatnonzero(~again)).using([key]).noting(note)
    return raw


def both_ways(raw: RawGraph, directed: bool | None = None) -> RawGraph:
    """Add the reverse of each undirected edge and gap junction, unless that is listed too.

    `directed` overrules the graph: True takes every edge as it is listed, and False none.
    """
    if directed:
        return replace(raw, undirected=None)
    two_way = np.full(len(raw.source), directed is False)
    if raw.undirected is not None:
        two_way |= raw.undirected
    for key, column in raw.columns.items():
        if words := _TWO_WAY.get(key_of(key)):
            marked = _where(column, lambda value: key_of(value) in words)
            two_way |= marked
            raw = raw.using([key]) if marked.any() else raw
    raw, edges = replace(raw, undirected=None), np.flatnonzero(two_way)
    reverse = raw.reversed().pairs()
    if not len(lacking := edges[~among(reverse[edges], raw.pairs()[edges])]):
        return raw
    if directed is None:
        raw = raw.noting(
            f"undirected edges and gap junctions go both ways, so {len(lacking):,} were also added "
            f"in reverse, such as {raw.edge_name(lacking[0])}; network.directed = true takes "
            "edges only as they are listed"
        )
    return replace(
        raw.with_edges(np.concatenate([np.arange(len(raw.source)), lacking])),
        source=np.concatenate([raw.source, raw.target[lacking]]),
        target=np.concatenate([raw.target, raw.source[lacking]]),
    )


def repeats_are_meant(raw: RawGraph, read: Collection[str], weighted: bool) -> bool:
    """Whether pairs are repeated on purpose: some attribute that is not `read` tells them apart.

    If edges are `weighted`, a row that was pasted twice would double a weight, so then no two may
    be the same.
    """
    keys = [key for key in raw.columns if key not in read and key_of(key) not in ("id", "key")]
    pairs = raw.pairs()
    if not keys or not len(again := repeated(pairs)):
        return False
    edges = np.flatnonzero(among(pairs, again))
    ends = pairs[edges].tolist()
    others = (_distinct_values(raw.columns[key][edges])[0] for key in keys)
    rows = len(set(zip(ends, *others, strict=True)))
    return rows == len(edges) if weighted else rows > len(edges) - len(again)
