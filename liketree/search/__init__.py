"""The exact search for the best split of one node, by branch and bound (see docs/search.md)."""
