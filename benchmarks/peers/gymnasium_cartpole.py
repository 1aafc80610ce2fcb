"""Gymnasium's bare CartPole-v1 step, resets included. Actions are drawn before the clock starts."""

import common
import gymnasium
import numpy as np


def measure(steps: int) -> float:
    env = gymnasium.make("CartPole-v1")
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(2, size=steps).tolist()

    def play(actions: list[int]) -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    play(actions[:1000])
    return common.cpu_seconds(lambda: play(actions))


if __name__ == "__main__":
    common.main(measure)
