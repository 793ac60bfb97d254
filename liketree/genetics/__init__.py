"""Split variables and ancestry covariates from genotype files or marker columns."""
