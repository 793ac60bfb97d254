"""The entry point of `python -m liketree`."""

from liketree.cli import run

run()
