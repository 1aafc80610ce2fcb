"""The part of the `network` settings that says how a user's graph becomes a network."""

from typing import Annotated, Literal

from msgspec import Meta

from weightmax.runtime.timing.settings import Section

type Name = str | int
type Value = str | bool | int | float
type Values = dict[str, Value | tuple[Value, ...]]
"""By attribute, the value or values that pick an edge or a node."""


class DelayFrom(Section, frozen=True):
    attribute: tuple[str, ...] = ()
    """A length on the edges, or the coordinates of the nodes."""
    per_tick: Annotated[float, Meta(gt=0, le=1e38)] = 1.0


class GraphSource(Section, frozen=True):
    """docs/graphs.md explains each setting."""

    # Reading the graph.
    graph: str | None = None
    sheet: str | None = None
    columns: tuple[Name, Name] | None = None
    matrix_rows: Literal["sources", "targets"] | None = None
    edge_matrices: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    nodes: str | None = None
    keep: Values = {}  # noqa: RUF012
    directed: bool | None = None
    merge_parallel: bool = False
    ignore: tuple[str, ...] = ()

    # Making a network of it.
    sensors: tuple[Name, ...] | None = None
    outputs: tuple[Name, ...] | None = None
    sensory: tuple[Name, ...] | Values | None = None
    motor: tuple[Name, ...] | Values | None = None
    delay_from: DelayFrom = DelayFrom()
    weight_attribute: str = "initial_weight"
    scale_weights: bool | None = None
    rewire: bool = False
