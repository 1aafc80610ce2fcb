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


class Nested(Learner):
    kept_in = "_w"

    def __init__(self, place):
        super().__init__(place)
        self.layers = {"first": [vars(self).pop("_w"), np.zeros(1)]}

    def __getattr__(self, name):
        return self.layers["first"][0] if name == "_w" else super().__getattribute__(name)


def test_weights_inside_a_dictionary_or_a_list_are_found():
    with pytest.raises(InputError, match=r"keeps what it learns in self\.layers\['first'\]\[0\],"):
        weightmax.evaluate(weightmax.run("mux6", with_agent(Nested)))


class Alternating(Learner):
    """What it fired last is working state, though two runs may well end with the same."""

    _last = 0.0

    def on_mail(self, inbox, outbox):
        self.w += self.rng.normal(size=len(self.w)) if inbox.rewards else 0
        if inbox.time_to_fire:
            self._last = float(self.rng.logistic() < self.w @ inbox.values - self._last)
            outbox.spike(self._last)


def test_working_state_is_not_taken_for_something_learned():
    group = {"nodes": "h2.*", "agent": Alternating}
    result = weightmax.run("mux6", {"episodes": 2, "network.groups.g": group}, seed=1)
    assert weightmax.evaluate(result, {"episodes": 2}).episodes == 2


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
