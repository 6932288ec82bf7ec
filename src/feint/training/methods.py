"""Every method of `feint train agent`. Importing a module registers its own."""

from feint.training import pessimistic, ppo, robust
from feint.training.learning import METHODS, Method

__all__ = ["METHODS", "Method", "pessimistic", "ppo", "robust"]
