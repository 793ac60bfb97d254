"""Checks that find the defects of a likelihood plugin by fitting it to null data."""
