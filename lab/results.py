"""What a run has produced."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weightmax.config.settings import Settings
from weightmax.runtime.graph.topology import Topology
lazy from weightmax.pay_history import PayHistory
lazy from weightmax.reports import notebook_html

Weights = dict[str, dict[str, NDArray[Any]]]
"""What each agent has learned, by agent name and array name."""


@dataclass(frozen=True)
class Result:
    """What `run`, `evaluate` and `load_run` return.

    Example:
        >>> result = weightmax.run("mux6")
        >>> result.final_return, result.messages["lost"], result.weights["h1.0"]["weights"]
    """

    settings: Settings = field(repr=False)
    engine: str
    steps: int
    returns: NDArray[np.float64] = field(repr=False)
    """Of each finished episode."""
    lengths: NDArray[np.int64] = field(repr=False)
    weights: Weights = field(repr=False)
    messages: dict[str, int]
    metrics: dict[str, float]
    seconds: float
    """Spent simulating, not starting or compiling."""
    folder: Path | None = None
    topology: Topology | None = field(default=None, repr=False)
    """Of a network that came from a graph, rather than from `network.hidden`."""
    notes: list[str] = field(default_factory=list)
    """What a user should know about the run, though it is no error."""
    derived: dict[str, Any] = field(default_factory=dict, repr=False)
    """By dotted key, the values that were worked out for the settings left on auto."""
    start: str | None = field(default=None, repr=False)
    """In words, where the first weights came from, if `start_from` gave them."""
    examples: dict[str, Any] | None = field(default=None, repr=False)
    """Of supervised learning: how the table was coded, and which of its rows were shown."""
    pay: PayHistory | None = field(default=None, repr=False)
    """What `analyze` tells of training. Runs without learning, and those of 0.1.0, have none."""

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float | None:
        """Over all episodes; None if none has finished."""
        return float(self.returns.mean()) if self.episodes else None

    @property
    def final_return(self) -> float | None:
        """Over the last tenth of the episodes."""
        return float(self.returns[-max(self.episodes // 10, 1) :].mean()) if self.episodes else None

    @property
    def fingerprint(self) -> str:
        """A hash of the final weights and the returns."""
        return fingerprint_of(hashlib.sha256(self.returns.tobytes()), self.weights)

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "seed": self.settings.seed,
            "engine": self.engine,
            "episodes": self.episodes,
            "steps": self.steps,
            "mean_return": self.mean_return,
            "final_return": self.final_return,
            "messages": self.messages,
            "metrics": self.metrics,
            "seconds": self.seconds,
            "fingerprint": self.fingerprint,
            "notes": self.notes,
        }


def fingerprint_of(returns_digest: hashlib._Hash, weights: Weights) -> str:
    """From a SHA-256 that has taken in the returns. It is left as it was, to take in more."""
    digest = returns_digest.copy()
    for arrays in weights.values():
        for name in sorted(arrays):
            digest.update(arrays[name].tobytes())
    return digest.hexdigest()[:16]
