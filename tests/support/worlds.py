"""A simulated world as a study. `World` lists the ways in which one can differ from the null world.

population = Population(World(people=6_000, diseases=8, drift=0.05))
study = world_study(tmp_path, population, {"cutoffs": [date(2018, 12, 31)]}, delphi={"steps": 50})
population.risk("I21", date(2018, 12, 31), days=365)  # one for each row of population.people
"""

from studies import write_study

from lifecourse.simulator.worlds import Population, World

__all__ = ["Population", "World", "world_study"]


def world_study(folder, population, cohort=None, **sections):
    """One `events` cohort named c. To twist it further, replace `population.people` or `.events` first."""
    population.write(folder / "extract")
    settings = {"source": "events", "path": "extract", "follow_up_end": population.world.end, **(cohort or {})}
    return write_study(folder, {"c": {key: value for key, value in settings.items() if value is not None}}, **sections)
