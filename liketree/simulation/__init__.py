"""Generators of simulated survival times, gene expression and genotypes."""

from liketree.simulation.calibration import effect_for
from liketree.simulation.genes import expression
from liketree.simulation.genomes import genome_trial
from liketree.simulation.hazards import HAZARDS
from liketree.simulation.times import survival

__all__ = ["HAZARDS", "effect_for", "expression", "genome_trial", "survival"]
