"""The part of the `network` settings that says how a user's graph becomes a network."""

from weightmax.runtime.timing.settings import Section


class GraphSource(Section, frozen=True):
    graph: str | None = None
    sensors: tuple[str | int, ...] | None = None
    outputs: tuple[str | int, ...] | None = None
    weight_attribute: str = "initial_weight"
    merge_parallel: bool = False
