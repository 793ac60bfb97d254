"""Readers of genotype files and marker columns."""
