"""Method comparisons, simulation studies and plugin checks, built on the fitting pipeline."""
