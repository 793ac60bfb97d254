"""File input and output. `dispatch.read_table` is the entry point for tabular data."""
