"""Matplotlib figures laid out from measured text.

Importing Matplotlib is slow, so this package is imported only when a figure is drawn.
"""
