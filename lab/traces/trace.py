"""The questions that a trace answers."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from weightmax.agents.errors import InputError
from weightmax.config.validation import expect
from weightmax.traces.causes import why
from weightmax.traces.columns import taken
from weightmax.traces.export import export
from weightmax.traces.reader import Reader, labelled
from weightmax.traces.selection import Names, Steps, kind_mask, spelled
from weightmax.traces.stats import Stats, stats_of
lazy from weightmax.traces.diff import Difference, first_difference


class Trace(Reader):
    """The events of one trace file, and the questions that they answer. `load_trace` makes one.

    Several methods narrow what they cover by the same three arguments:

    - `steps`, such as `120`, `"100:200"` or `"-50:"`; by default `self.steps`;
    - `agents`, names or patterns such as `"h1.*"`, for the events that they sent or received;
    - `kinds`, any of `spike`, `reward`, `reset`, `letter`, `firing` and `credit`.

    They raise `InputError` for steps, agents or kinds that the file does not hold.

    Example:
        >>> trace = weightmax.load_trace("runs/mux6", "100:200")
        >>> trace.events(agents="h2.*", kinds="reward")
        >>> trace.stats().earnings
    """

    def __repr__(self) -> str:
        return f"<Trace of steps {spelled(self.steps)} in {str(self.path)!r}>"

    def scan(
        self, steps: Steps | None = None, agents: Names | None = None, kinds: Names | None = None
    ) -> Iterator[pl.DataFrame]:
        """`events` in pieces of bounded size."""
        self.check_kept(agents, kinds)
        for rows in self.batches(self.spans_of(steps)):
            if agents is not None or kinds is not None:
                rows = taken(rows, self.involving(rows, agents) & kind_mask(kinds)[rows["kind"]])
            yield self.frame(rows)

    def events(
        self, steps: Steps | None = None, agents: Names | None = None, kinds: Names | None = None
    ) -> pl.DataFrame:
        """A row for each event that one of `agents` sent or received, in order of time."""
        return pl.concat(self.scan(steps, agents, kinds))

    def stats(self, steps: Steps | None = None, agents: Names | None = None) -> Stats:
        """Traffic, latency, loss, staleness and earnings."""
        return stats_of(self, steps, agents)

    def why(self, agent: str, step: int, *, limit: int = 30, width: int = 3) -> pl.DataFrame:
        """The messages behind what an agent learned in one step, as a tree.

        Args:
            agent: Its name.
            step: The step in which it took in the payments.
            limit: The most messages in the tree.
            width: The most causes of each message.

        Returns:
            A row for each message, followed by those of its causes, largest first. Beside the
            columns of `events` are its `depth` in the tree, its `share` of the size of all the
            causes that it is `among`, and a spike's `weight`. `misplaced` marks a reward that was
            credited to another firing, `repeated` a message whose causes are listed elsewhere,
            and `cut` one whose causes lie before the steps that were searched.

        Raises:
            InputError: There is no such agent or step, or the trace was recorded with filters.

        Example:
            >>> weightmax.load_trace("runs/mux6", 150, whole=True).why("h1.3", 150)
        """
        return why(self, agent, step, limit, width)

    def diff(self, other: Trace) -> Difference | None:
        """The first event in which two traces differ, over the `steps` that they share.

        Raises:
            InputError: They were recorded with different filters, or share no step.
        """
        return first_difference(self, other)

    def export(
        self,
        path: str | os.PathLike[str],
        steps: Steps | None = None,
        agents: Names | None = None,
        kinds: Names | None = None,
    ) -> int:
        """Write a new `.parquet`, `.csv` or `.pftrace` file, and return its number of events.

        Raises:
            InputError: The file exists, or its name has another ending.
        """
        expect("path", path, str | os.PathLike, "the path of a new file")
        return export(self.scan(steps, agents, kinds), self.names, Path(path), self.tick_length)

    def weights(self) -> pl.DataFrame:
        """Each edge's weight and eligibility trace, at every snapshot."""
        edges = pl.DataFrame(self.edges).select(labelled(end, self.names) for end in self.edges)
        return self._by_snapshot(edges, {"weights": "weight", "traces": "trace"})

    def norms(self) -> pl.DataFrame:
        """The length of each node's outgoing weights, at every snapshot."""
        nodes = pl.DataFrame({"agent": np.arange(self.world)}).select(labelled("agent", self.names))
        return self._by_snapshot(nodes, {"norms": "norm"})

    def _by_snapshot(self, keys: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
        frames = [
            pl.DataFrame(self.snapshot(record, list(columns)))
            .rename(columns)
            .hstack(keys)
            .select(
                pl.lit(-(-record.start // self.step_ticks), pl.Int64).alias("step"),
                *keys.columns,
                *columns.values(),
            )
            for record in self.snapshots
        ]
        if not frames:
            raise InputError(f"{self.path} holds no snapshot")
        return pl.concat(frames)
