"""Environments, and the world agent around them. Importing this registers ours with Gymnasium."""

import gymnasium

gymnasium.register("weightmax/Multiplexer-v0", "weightmax.envs.multiplexer:Multiplexer")
gymnasium.register("weightmax/Recall-v0", "weightmax.envs.recall:Recall")
gymnasium.register("weightmax/Grid-v0", "weightmax.envs.grid.env:Grid")
gymnasium.register("weightmax/Supervised-v0", "weightmax.envs.supervised.env:Supervised")
