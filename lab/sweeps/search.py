"""Choosing the next trials of a search, with Optuna.

Trials come in rounds of a fixed size. A round depends only on the scores of the rounds before it,
since Optuna's study is built anew from those, with a seed. Trials 8 to 11, for example, follow
from trials 0 to 7, in whatever order those ended, and however often the sweep was stopped.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

lazy import optuna

from weightmax.sweeps.space import Choice, Space

ROUND = 4
RANDOM_TRIALS = 2 * ROUND
"""These first trials do not depend on any score."""
_GUIDED_ATTEMPTS, _ATTEMPTS = 8, 500


def next_round(
    space: Space, own: Choice, tried: Sequence[Choice], scores: Sequence[float | None]
) -> list[Choice]:
    """The trials that follow `tried`, to the end of their round. The very first has `own`."""
    start = len(tried) - len(tried) % ROUND
    distributions = _distributions(space)
    with _quiet():
        guided = optuna.samplers.TPESampler(seed=start, n_startup_trials=RANDOM_TRIALS)
        random = optuna.samplers.RandomSampler(seed=start)
        study = optuna.create_study(direction="maximize", sampler=guided)
        for choice, score in zip(tried[:start], scores[:start], strict=True):
            value = -math.inf if score is None else score
            study.add_trial(
                optuna.trial.create_trial(params=choice, distributions=distributions, value=value)
            )
        if not start:
            study.enqueue_trial(own)
        choices = list(tried[:start])
        while len(choices) < min(start + ROUND, space.size):
            # A repeat would give the same runs again, so it is a last resort.
            for attempt in range(_ATTEMPTS):
                study.sampler = guided if attempt < _GUIDED_ATTEMPTS else random
                trial = study.ask(distributions)
                choice = trial.params
                choice |= {span.name: span.rounded(choice[span.name]) for span in space.spans}
                if choice not in choices:
                    break
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
            choices.append(choice if choices else choice | own)
    return choices[len(tried) :]


def _distributions(space: Space) -> dict[str, Any]:
    kinds = optuna.distributions
    found: dict[str, Any] = {
        key: kinds.CategoricalDistribution(range(len(values)))
        for key, values in space.lists.items()
    }
    for span in space.spans:
        found[span.name] = (
            kinds.IntDistribution(int(span.low), int(span.high), log=span.log)
            if span.whole
            else kinds.FloatDistribution(span.low, span.high, log=span.log)
        )
    # The order in which the settings were typed must not matter.
    return dict(sorted(found.items()))


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
