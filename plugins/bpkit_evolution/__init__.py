"""Population methods, which search for starting weights without a gradient."""

from bpkit.plugin import hookimpl
from bpkit_evolution.ga import GeneticAlgorithm
from bpkit_evolution.pso import ParticleSwarm


@hookimpl
def bpkit_optimizers() -> list[type]:
    return [GeneticAlgorithm, ParticleSwarm]
