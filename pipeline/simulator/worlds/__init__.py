"""Small worlds that differ from the null world in one way each, for asking whether that way misleads a result."""

from lifecourse.simulator.worlds.population import Population
from lifecourse.simulator.worlds.settings import World

__all__ = ["Population", "World"]
