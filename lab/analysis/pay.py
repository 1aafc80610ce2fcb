"""Who is paid, and whether that follows what they contribute.

Each hop multiplies a payment by a weight, so incomes at different depths are on different scales.
A neuron is therefore only ever compared with the others at its own depth.
"""

from typing import Any

import numpy as np
import polars as pl

from weightmax.pay_history import PayHistory

_FEWEST_PAIRS = 4


def history_frame(pay: PayHistory | None) -> pl.DataFrame:
    """A row for each sample and followed neuron. Income and activity are since the last sample."""
    names, samples = (pay.names, pay.samples) if pay else ([], [])

    def column(name: str) -> Any:
        return np.array([getattr(sample, name) for sample in samples], float)

    def gain(name: str) -> Any:
        return np.diff(column(name), axis=0, prepend=np.nan).ravel()

    def for_each_neuron(values: Any) -> Any:
        return np.repeat(values, len(names))

    firings = gain("firings")
    frame = {
        "step": for_each_neuron(column("step")).astype(int),
        "episode": for_each_neuron(column("episode")).astype(int),
        "name": pl.Series(names * len(samples), dtype=pl.String),
        "income": column("income").ravel(),
        "income_per_step": gain("income") / for_each_neuron(gain("step")),
        "activity": gain("spikes") / np.where(firings, firings, np.nan),
        "outgoing_norm": column("outgoing_norm").ravel(),
    }
    return pl.DataFrame(frame, nan_to_null=True)


def correlation(neurons: pl.DataFrame, first: str, second: str) -> float | None:
    """Spearman's, with each neuron ranked among those at its depth. None if there are too few."""
    known = neurons.drop_nulls([first, second]).filter(pl.len().over("depth") > 1)
    ranks = ((pl.col(first, second).rank() - 0.5) / pl.len() - 0.5).over("depth")
    if len(known) < _FEWEST_PAIRS:
        return None
    found = known.select(ranks).select(pl.corr(first, second).fill_nan(None)).item()
    return None if found is None else float(found)


def gini(neurons: pl.DataFrame, column: str) -> float | None:
    """0 if all at a depth have the same, and 1 if one has it all; the mean over the neurons.

    A value below 0 counts as 0.
    """
    known = neurons.drop_nulls(column).with_columns(own=pl.col(column).clip(0))
    own, count = pl.col("own"), pl.len().cast(float)
    index = ((2 * own.rank() - count - 1) * own).sum() / ((count - 1) * own.sum())
    found = known.select(index.over("depth").fill_nan(None).mean()).item()
    return None if found is None else float(found)


def worth_column(table: pl.DataFrame) -> str:
    """The better measure of worth that a table of neurons or groups has values for."""
    return "shapley" if table["shapley"].count() else "contribution"


def rides_free(pay: str, worth: str) -> pl.Expr:
    """Not missed, and worth under a quarter of the mean, yet with half the mean pay or more."""
    usual_pay = pl.col(pay).filter(~pl.col("silenced")).clip(0).mean()
    usual_worth = pl.col(worth).mean()
    rides = (pl.col(pay) >= usual_pay / 2) & (pl.col(f"{worth}_high") < usual_worth / 4)
    rides &= pl.col("contribution_low") <= 0
    judged = (usual_pay > 0) & (pl.col(f"{worth}_low").max() > 0)
    known = pl.col(pay).is_not_null() & pl.col(worth).is_not_null()
    return pl.when(known & judged).then(rides).over("depth")
