"""Parallel execution on threads, processes or a cluster. It never changes a result."""
