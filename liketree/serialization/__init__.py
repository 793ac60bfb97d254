"""Saved trees: their schema, its migrations, and the conversion to and from `Result`."""
