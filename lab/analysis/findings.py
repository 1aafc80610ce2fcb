"""What an analysis has found: its tables, its summary figures, and the same in sentences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from weightmax.analysis import pay
from weightmax.envs.text.names import listing
from weightmax.intervals import Interval
from weightmax.results import Result
lazy from weightmax.reports import notebook_html

SELECTIVE = 0.1
"""A neuron follows a signal that explains this much of the variance of its output."""


@dataclass(frozen=True)
class Analysis:
    """What `analyze` returns. docs/analysis.md defines every column.

    The tables are Polars data frames, with null for what was not measured or does not apply.

    Example:
        >>> analysis = weightmax.analyze(weightmax.run("mux6"))
        >>> print(analysis)
        >>> analysis.neurons.sort("shapley").tail(3), analysis.measures["income_correlation"]
    """

    result: Result = field(repr=False)
    neurons: pl.DataFrame = field(repr=False)
    """A row for each hidden neuron."""
    groups: pl.DataFrame = field(repr=False)
    """A row for each value of `by`."""
    history: pl.DataFrame = field(repr=False)
    """A row for each neuron and moment of training."""
    angles: pl.DataFrame = field(repr=False)
    """A row for each depth, the outputs' included."""
    selectivity: pl.DataFrame = field(repr=False)
    """A row for each neuron and each sensor or output."""
    spikes: pl.DataFrame = field(repr=False)
    """A row for each spike in a few steps of the trained network."""
    nodes: pl.DataFrame = field(repr=False)
    """The `name` and `depth` of every node, from the sensors to the outputs."""
    edges: pl.DataFrame = field(repr=False)
    """The `source` and `target`, as rows of `nodes`, and the learned `weight`."""
    by: str
    seed: int
    mean_return: Interval | None
    """Of the whole network, on fresh episodes."""
    episodes: int
    """Played for the contributions."""
    steps: int
    """Sampled for the update, and as many again for the gradient."""
    pay: str | None
    """The column of `neurons` that counts as pay."""
    gaps: dict[str, str]
    """By part, a sentence on what was left out or has to be read with care, and why."""

    @property
    def worth(self) -> str:
        """The column of `neurons` by which free riders are judged."""
        return pay.worth_column(self.neurons)

    @property
    def groups_tell_more(self) -> bool:
        """Than the neurons do. It is no news that a small network needs each of its layers."""
        measured = self.groups["contribution"].count() > 1
        return measured and (self.by != "depth" or self.worth != "shapley")

    @cached_property
    def measures(self) -> dict[str, float | None]:
        """The summary figures, which a sweep can compare."""
        neurons = self.neurons.filter(~pl.col("silenced"))
        paid = neurons if self.pay == "income" else neurons.clear()
        hidden = self.angles.filter(pl.col("depth").is_in(neurons["depth"].implode())).drop_nulls()
        angle = (hidden["angle"] * hidden["neurons"]).sum(), hidden["neurons"].sum()
        figures: dict[str, Any] = {
            "income_correlation": pay.correlation(paid, "income", "contribution"),
            "norm_correlation": pay.correlation(neurons, "outgoing_norm", "contribution"),
            "income_gini": pay.gini(paid, "income"),
            "free_rider_share": neurons["free_rider"].mean(),
            "gradient_angle": float(angle[0]) / float(angle[1]) if angle[1] else None,
        }
        return figures

    @cached_property
    def sentences(self) -> dict[str, list[str]]:
        """By part: "changes", "contribution", "pay", "gradient" and "selectivity"."""
        parts: dict[str, Iterable[str]] = {
            "changes": [],
            "contribution": self._on_contribution(),
            "pay": self._on_pay(),
            "gradient": self._on_gradient(),
            "selectivity": self._on_selectivity(),
        }
        return {part: [*said, *filter(None, [self.gaps.get(part)])] for part, said in parts.items()}

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "seed": self.seed,
            "episodes": self.episodes,
            "steps": self.steps,
            "mean_return": self.mean_return.mean if self.mean_return else None,
            **self.measures,
            "sentences": self.sentences,
            "by": self.by,
            "groups": self.groups.to_dicts(),
            "angles": self.angles.to_dicts(),
            "neurons": self.neurons.to_dicts(),
        }

    def __str__(self) -> str:
        return "\n\n".join(" ".join(said) for said in self.sentences.values() if said)

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def _on_contribution(self) -> Iterator[str]:
        if self.mean_return:
            yield f"The whole network returns {self.mean_return} on fresh episodes."
        if silenced := self.neurons.filter("silenced")["name"].to_list():
            yield f"Those that the run left silenced are not judged: {listing(silenced)}."
        everyone = len(self.neurons) - len(silenced)
        if len(tried := self.neurons.drop_nulls("contribution")):
            missed = tried.filter(pl.col("contribution_low") > 0)
            among = f", picked at random from {everyone:,}" if len(tried) < everyone else ""
            yield (
                f"Silencing one hidden neuron clearly lowers the return for {_count(missed)} of "
                f"{len(tried):,}{among}{_greatest(missed, 'name', '; the greatest loss is')}."
            )
            if len(missed) and len(tried) >= 100:
                yield f"Among so many, about {len(tried) // 40:,} could seem so by chance."
        if self.worth == "shapley":
            useful = self.neurons.filter(pl.col("shapley_low") > 0)
            backed = len(useful.filter(pl.col("contribution_high") < pl.col("shapley_low")))
            spare = f", and others can stand in for {backed:,} of those" if backed else ""
            yield f"The Shapley value is clearly above 0 for {_count(useful)}{spare}."
        if self.groups_tell_more:
            missed = self.groups.filter(pl.col("contribution_low") > 0)
            greatest = _greatest(missed, "group", "the greatest loss is")
            yield f"Silencing by {self.by}, {greatest or 'there is no clear loss'}."

    def _on_pay(self) -> Iterator[str]:
        figures = self.measures
        names = {"income_correlation": "income", "norm_correlation": "outgoing norm"}
        links = [f"{figures[it]:.2f} with {names[it]}" for it in names if figures[it] is not None]
        if links:
            yield (
                "Among neurons of the same depth, contribution has a rank correlation of "
                f"{' and '.join(links)}."
            )
        if (gini := figures["income_gini"]) is not None:
            yield f"The Gini index of income is {gini:.2f}, where 0 is equal and 1 is all to one."
        if figures["free_rider_share"] is None:
            return
        riders = self.neurons.filter("free_rider")["name"].to_list()
        if not riders:
            yield "No neuron clearly rides free."
        elif self.worth == "shapley":
            yield f"Well paid but of little use, so riding free: {listing(riders)}."
        else:
            yield f"Well paid but hardly missed, so riding free or redundant: {listing(riders)}."

    def _on_gradient(self) -> Iterator[str]:
        known, lost = [], []
        for depth, _, angle, low, high in self.angles.rows():
            place = "the output" if depth == self.nodes["depth"].max() else f"depth {depth}"
            if angle is None:
                lost.append(place)
            else:
                known.append(f"{Interval(angle, low, high):.0f} at {place}")
        if known:
            yield (
                "In degrees, the angle between the neurons' mean update and the team's gradient is "
                f"{_joined(known)}. Below 90, an update helps the team."
            )
        if lost:
            yield (
                f"At {_joined(lost)}, the mean update or the gradient cannot be told from zero in "
                f"{self.steps:,} steps, so there is no angle."
            )

    def _on_selectivity(self) -> Iterator[str]:
        watched = self.selectivity["name"].n_unique()
        if varying := self.neurons["input_selectivity"].count():
            tuned = self.neurons.filter(pl.col("input_selectivity") >= SELECTIVE)
            acting = self.neurons.filter(pl.col("action_selectivity") >= SELECTIVE)
            inputs = tuned["preferred_input"].n_unique()
            spread = f", which prefer {inputs:,} different inputs" if inputs > 1 else ""
            among = f" (picked from {len(self.neurons):,})" if watched < len(self.neurons) else ""
            yield (
                f"A single input explains a tenth or more of the variance in {_count(tuned)} "
                f"of {watched:,} neurons{among}{spread}. The action does so in {_count(acting)}."
            )
        if watched > varying:
            yield f"In {watched - varying:,} of {watched:,}, the output never changed."


def _count(table: pl.DataFrame) -> str:
    return f"{len(table):,}" if len(table) else "none"


def _greatest(table: pl.DataFrame, name: str, opening: str) -> str:
    if table.is_empty():
        return ""
    row = table.sort("contribution", maintain_order=True).row(-1, named=True)
    loss = Interval(row["contribution"], row["contribution_low"], row["contribution_high"])
    return f"{opening} {loss}, without {row[name]!r}"


def _joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
