"""Gymnasium environments: feint's own, and the processes that any other runs in. None of it imports PyTorch."""

import gymnasium

gymnasium.register("feint/City-v0", "feint.envs.city:City")
gymnasium.register("feint/AirSim-v0", "feint.envs.airsim:AirSim")
