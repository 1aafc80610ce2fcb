"""A user's own environment, which sweep tests copy to wherever they need it."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np

PAY = 1.0


class Coin(gymnasium.Env):
    """Pays for naming the side that is shown. With `trouble`, its first step goes wrong."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, trouble="none", marks=".", pay=1.0):
        self.trouble, self.marks, self.pay = trouble, Path(marks), pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return np.array([2 * self.side - 1], np.float32), {}

    def step(self, action):
        trouble, self.trouble = self.trouble, "none"
        if trouble == "raise":
            raise RuntimeError("the coin rolled away")
        if trouble == "print":
            os.write(1, b"chatter\n")
        if trouble == "die" or (trouble == "die once" and not (self.marks / "died").exists()):
            (self.marks / "died").touch()
            os._exit(9)
        while trouble == "wait" and not (self.marks / "go").exists():
            (self.marks / f"waiting-{os.getpid()}").touch()
            time.sleep(0.02)
        reward = PAY * self.pay * float(action == self.side)
        return np.zeros(1, np.float32), reward, True, False, {}


gymnasium.register(f"{__name__}/Coin-v0", entry_point=Coin)
