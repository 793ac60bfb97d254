"""Estimates, confidence intervals and diagnostics for the nodes of a selected tree."""
