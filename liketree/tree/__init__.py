"""The tree as plain data: splits, surrogate splits, growth and pruning."""
