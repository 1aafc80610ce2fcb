"""What Gymnasium's users expect of an environment, and of whoever makes one."""

import copy
import subprocess
import sys

import gymnasium
import pytest
from probes import Script

import weightmax

OURS = {
    "weightmax/Multiplexer-v0": {},
    "weightmax/Grid-v0": {},
    "weightmax/Supervised-v0": {"data": [[x] for x in range(40)], "target": [0, 1] * 20},
}


@pytest.mark.parametrize(
    "imports",
    [
        "import weightmax, sys; assert 'numpy' not in sys.modules; import gymnasium",
        "import gymnasium, weightmax",
    ],
)
def test_importing_weightmax_registers_its_environments(imports):
    code = f"{imports}; gymnasium.spec('weightmax/Grid-v0')"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


@pytest.mark.parametrize("name", OURS)
def test_a_copy_goes_on_with_the_same_episode_and_the_same_next_ones(name):
    def played(env):
        steps = [(env.step(1)[:3], env.reset()[0]) for _ in range(5)]
        return repr(steps)

    env = gymnasium.make(name, render_mode=None, **OURS[name])
    env.reset(seed=1)
    assert played(copy.deepcopy(env)) == played(env)


class Counted(Script):
    open = 0

    def __init__(self):
        super().__init__(length=2)
        Counted.open += 1

    def close(self):
        Counted.open -= 1


def test_the_environments_that_are_made_are_closed_and_those_passed_are_not(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Counted-v0", Counted)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    settings = {"env.id": spec.id, "steps": 4, "network.hidden": [2]}
    result = weightmax.run(settings)
    weightmax.run(settings, out="run").folder.joinpath("result.json").unlink()
    weightmax.resume("run")
    weightmax.evaluate(result)
    weightmax.load_policy(result)
    for wrong in ({"learning.rate_end": 0.5, "learning.critic": False}, {"network.unit": "none"}):
        with pytest.raises(weightmax.InputError):
            weightmax.run(settings, wrong)
    assert Counted.open == 0
    env = Counted()
    weightmax.evaluate(weightmax.run(settings, env=env), env=env)
    assert Counted.open == 1
