"""Models without a tree: univariable screens and penalized regression."""
