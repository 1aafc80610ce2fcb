"""Totals over a trace, gathered a chunk at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.columns import Indices, TickIndex, joined, pair_key, replaced_at, taken
from weightmax.traces.reader import FATES, Fate, Reader, labelled
from weightmax.traces.selection import KINDS, Names, Steps, overlap

AGES = ("input at firing", "firing at credit")


@dataclass(frozen=True)
class Stats:
    """What `Trace.stats` found."""

    steps: float
    traffic: pl.DataFrame
    """By kind, counted as in `Result.messages`: `sent` is `delivered` + `lost` + `dropped` +
    `pending` (still in flight), and the rewards that `expired` are among the delivered."""
    latency: pl.DataFrame
    """By kind and ticks from sending to arrival: a count."""
    staleness: pl.DataFrame
    """By `age` and ticks: a count. Empty if the trace was recorded with filters."""
    earnings: pl.DataFrame
    """By payee, payer and kind: the rewards that arrived in time."""
    firings: int
    overtaken: int | None
    """Spikes that were never read, because a newer one arrived no later."""
    credited: int
    """Rewards that name a firing, and whose credit is known."""
    misplaced: int
    """Those that were credited to another firing."""

    @property
    def misplaced_share(self) -> float | None:
        return self.misplaced / self.credited if self.credited else None


def quantiles(histogram: pl.DataFrame) -> pl.DataFrame:
    """One row for each distribution in `Stats.latency` or `Stats.staleness`."""
    ticks, count = pl.col("ticks"), pl.col("count")
    shares = {"median": 0.5, "90%": 0.9, "99%": 0.99}
    return histogram.group_by(histogram.columns[0], maintain_order=True).agg(
        mean=(ticks * count).sum() / count.sum(),
        least=ticks.min(),
        **{n: ticks.filter(count.cum_sum() >= p * count.sum()).first() for n, p in shares.items()},
        most=ticks.max(),
    )


class _Histograms:
    """Counts of ticks, for each of `names`."""

    def __init__(self, column: str, names: Sequence[str]) -> None:
        self._column, self._names, self._counts = column, names, Counter[tuple[int, int]]()

    def add(self, which: int, ticks: Indices) -> None:
        if ticks.max(initial=0) < len(ticks):  # counting is quicker than sorting
            counts = np.bincount(ticks)
            ticks, counts = np.flatnonzero(counts), counts[counts > 0]
        else:
            ticks, counts = np.unique(ticks, return_counts=True)
        for tick, count in zip(ticks.tolist(), counts.tolist(), strict=True):
            self._counts[which, tick] += count

    def total(self) -> pl.DataFrame:
        rows = [(*key, count) for key, count in sorted(self._counts.items())]
        schema = dict.fromkeys([self._column, "ticks", "count"], pl.Int64)
        counted = pl.DataFrame(rows, schema, orient="row")
        return counted.with_columns(labelled(self._column, self._names))


class _Tally:
    """Sums by key, in memory that grows with the keys alone."""

    def __init__(self, *keys: str) -> None:
        self.keys, self._parts = keys, list[pl.DataFrame]()

    def add(self, **columns: NDArray[Any]) -> None:
        rows = pl.DataFrame(columns).with_columns(count=pl.lit(1, pl.Int64))
        self._parts.append(rows.group_by(self.keys).sum())
        if len(self._parts) > 16:
            self._parts = [self.total()]

    def total(self) -> pl.DataFrame:
        return pl.concat(self._parts).group_by(self.keys).sum().sort(self.keys)


class _Staleness:
    """Carries the spikes still held and the recent firings from one batch to the next."""

    def __init__(self, trace: Reader, agents: Names | None, start: int, ages: _Histograms) -> None:
        self.trace, self.agents = trace, agents
        self.ages, self.overtaken = _Histograms("age", AGES), 0
        self._held: list[Columns] = []
        self._fired: list[Columns] = []
        # What came before `start` is taken in, but not counted.
        before = overlap([(start - trace.look_back, start)], trace.spans)
        for rows in trace.batches([span for span in before if span[1] == start]):
            self.add(rows)
        self.ages, self.overtaken = ages, 0

    def add(self, rows: Columns) -> None:
        now = int(rows["tick"].max(initial=0))
        chosen = self.agents is None or self.trace.involving(rows, self.agents)
        few = {name: rows[name] for name in ("tick", "sender", "receiver", "due", "number")}
        firings = taken(few, rows["kind"] == EventKind.FIRING)
        arriving = (rows["kind"] == EventKind.SPIKE) & (rows["due"] >= 0) & chosen
        self._read(joined([*self._held, taken(few, arriving)]), firings, now)

        firings = joined([*self._fired, firings])
        self._fired = [taken(firings, firings["tick"] >= now - self.trace.look_back)]
        paid = np.flatnonzero(self.trace.judged(rows) & chosen)
        index = TickIndex(pair_key(firings["sender"], firings["number"]), firings["tick"])
        places, found = index.bound(
            pair_key(rows["receiver"][paid], rows["number"][paid]), paid * 0
        )
        self.ages.add(1, rows["learned"][paid[found]] - index.ticks[places[found]])

    def _read(self, spikes: Columns, firings: Columns, now: int) -> None:
        replaced = replaced_at(spikes)
        unread = replaced <= spikes["due"]
        self.overtaken += int(unread.sum())
        gone = self.trace.held_until(spikes, replaced)
        self._held = [taken(spikes, (gone > now) & ~unread)]
        index = TickIndex(firings["sender"], firings["tick"])
        first, _ = index.bound(spikes["receiver"], spikes["due"])
        reads = np.maximum(index.bound(spikes["receiver"], gone)[0] - first, 0)
        places = np.arange(reads.sum()) + np.repeat(first - (np.cumsum(reads) - reads), reads)
        self.ages.add(0, index.ticks[places] - np.repeat(spikes["tick"], reads))


def stats_of(trace: Reader, steps: Steps | None, agents: Names | None) -> Stats:
    trace.check_kept(agents, None)
    spans, whole = trace.spans_of(steps), trace.selection.keeps_all
    fates = np.zeros((len(EventKind), len(Fate)), np.int64)
    latency, ages = _Histograms("kind", KINDS), _Histograms("age", AGES)
    earnings = _Tally("payee", "payer", "kind")
    overtaken = credited = misplaced = uncredited = 0
    for span in spans or [(0, 0)]:
        staleness = _Staleness(trace, agents, span[0], ages)
        closed = trace.closing_tick(span)
        for rows in trace.batches([span] if spans else []):
            if whole:
                staleness.add(rows)
            if agents is not None:
                rows = taken(rows, trace.involving(rows, agents))
            kind, fate = rows["kind"], rows["fate"]
            fates += np.bincount(kind * len(Fate) + fate, minlength=fates.size).reshape(fates.shape)
            uncredited += int(np.sum(rows["due"][fate == Fate.PENDING] < closed))
            journeys, arriving = rows["due"] - rows["tick"], rows["due"] >= 0
            for each in range(EventKind.FIRING):
                latency.add(each, journeys[arriving & (kind == each)])
            paid = np.flatnonzero((kind == EventKind.REWARD) & (fate == Fate.DELIVERED))
            amounts = rows["value"][paid].astype(np.float64)
            earnings.add(
                payee=rows["receiver"][paid],
                payer=rows["sender"][paid],
                kind=kind[paid],
                total=amounts,
                magnitude=np.abs(amounts),
            )
            credited += int(trace.judged(rows).sum())
            misplaced += int(trace.misplaced(rows).sum())
        overtaken += staleness.overtaken

    messages = fates[: EventKind.FIRING]
    traffic = {"kind": np.arange(len(messages)), "sent": messages.sum(1)}
    # A reward that has arrived counts as delivered, whether it has expired or awaits its credit.
    messages[EventKind.REWARD, Fate.DELIVERED] += (
        messages[EventKind.REWARD, Fate.EXPIRED] + uncredited
    )
    messages[EventKind.REWARD, Fate.PENDING] -= uncredited
    kind_names = labelled("kind", KINDS)
    return Stats(
        steps=sum(end - start for start, end in spans) / trace.step_ticks,
        traffic=pl.DataFrame(traffic | dict(zip(FATES, messages.T, strict=True)))
        .with_columns(kind_names)
        .filter(pl.col("sent") > 0),
        latency=latency.total(),
        staleness=ages.total(),
        earnings=earnings.total().with_columns(
            kind_names, labelled("payee", trace.names), labelled("payer", trace.names)
        ),
        firings=int(fates[EventKind.FIRING].sum()),
        overtaken=overtaken if whole else None,
        credited=credited,
        misplaced=misplaced,
    )
