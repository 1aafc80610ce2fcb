"""Mistakes in a Python agent that would otherwise give a wrong result in silence."""

import numpy as np
import pytest

import weightmax
from weightmax import InputError, PythonAgent, SimulationError


def with_agent(agent):
    return {"episodes": 20, "network.groups.g": {"nodes": "h2.0", "agent": agent}}


class Learner(PythonAgent):
    """It keeps an optimizer's private state beside its public weights."""

    decay = 1.0

    def __init__(self, place):
        super().__init__(place)
        self._momentum, self._inputs = np.zeros(place.inputs), np.zeros(place.inputs)
        setattr(self, self.kept_in, place.weights[0, :-1].astype(float))

    kept_in = "w"

    def on_mail(self, inbox, outbox):
        w = getattr(self, self.kept_in)
        for _, reward in inbox.rewards:
            self._momentum = 0.9 * self._momentum + reward * self._inputs
            w += 0.01 * self._momentum
        if inbox.time_to_fire:
            w *= self.decay
            self._inputs = inbox.values
            outbox.spike(float(self.rng.logistic() < w @ inbox.values))


class Private(Learner):
    kept_in = "_w"


class Decaying(Learner):
    decay = 0.99


class Both(Private, Decaying):
    pass


@pytest.mark.parametrize("agent", [Private, Both])
def test_weights_that_a_result_would_lose_are_refused(agent):
    with pytest.raises(InputError, match=r"keeps what it learns in self\._w,"):
        weightmax.check_agent(agent, steps=10)
    with pytest.raises(InputError, match=r"keeps what it learns in self\._w,"):
        weightmax.evaluate(weightmax.run("mux6", with_agent(agent)))


def test_evaluation_holds_weights_that_would_decay():
    result = weightmax.run("mux6", with_agent(Decaying))
    assert np.array_equal(
        weightmax.evaluate(result).weights["h2.0"]["w"], result.weights["h2.0"]["w"]
    )


class Awaiting(PythonAgent):
    async def on_mail(self, inbox, outbox):
        outbox.spike(1)


class Yielding(PythonAgent):
    def on_mail(self, inbox, outbox):
        yield outbox.spike(1)


@pytest.mark.parametrize("agent", [Awaiting, Yielding])
def test_a_handler_that_would_never_run_is_refused(agent):
    with pytest.raises(InputError, match="on_mail would never run"):
        weightmax.Simulation("mux6", with_agent(agent))


class Diverging(Learner):
    decay = np.nan


class Babbling(PythonAgent):
    letter_width = 2

    def on_mail(self, inbox, outbox):
        outbox.letter([1, np.nan])


@pytest.mark.parametrize(
    ("agent", "message"), [(Diverging, r"has NaN in self\.w"), (Babbling, ".*letter holds NaN")]
)
def test_nan_stops_the_run(agent, message):
    with pytest.raises(SimulationError, match=rf"step \d+ .*agent 'h2\.0' {message}"):
        weightmax.run("mux6", with_agent(agent))
