"""From NumPy columns to the data frames that users get."""

from collections.abc import Callable, Sequence

import polars as pl

from weightmax.runtime.formats.trace_file import Columns, EventKind
from weightmax.traces.fates import FATES
from weightmax.traces.letters import Letters
from weightmax.traces.selection import KINDS


def labelled(column: str, names: Sequence[str]) -> pl.Expr:
    """A column of places in `names` as those names, with null for -1."""
    return pl.lit(pl.Series([*names, None], dtype=pl.Enum(names))).gather(column).alias(column)


def framer(
    names: Sequence[str], step_ticks: int, letters: Letters
) -> Callable[[Columns], pl.DataFrame]:
    """Names take the place of nodes, and null that of whatever a kind of event lacks."""
    kind, cause, credited = pl.col("kind"), pl.col("cause"), pl.col("credited")
    message = kind < EventKind.FIRING.value
    columns = {
        "kind": labelled("kind", KINDS),
        "step": pl.col("tick") // step_ticks,
        "tick": pl.col("tick"),
        "sender": labelled("sender", names),
        "receiver": labelled("receiver", names),
        "number": pl.when(kind != EventKind.RESET.value).then("number"),
        "value": pl.when(kind != EventKind.RESET.value).then("value"),
        "arrives": pl.when(message & (pl.col("due") >= 0)).then("due"),
        "fate": pl.when(message).then(labelled("fate", FATES)),
        "learned": pl.when(credited >= 0).then("learned"),
        "credited": pl.when(credited >= 0).then(credited),
        "cause": pl.when((kind == EventKind.REWARD.value) & (cause >= 0)).then(cause),
        "probability": pl.when(kind == EventKind.FIRING.value).then("probability"),
        "width": pl.when(kind == EventKind.LETTER.value).then(cause),
    }
    return lambda rows: pl.DataFrame(rows).select(**columns, **letters.columns(rows))
