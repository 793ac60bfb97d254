"""The models that a split is tested with: hypotheses, design matrices and statistics."""
