"""The steps of a call, in order: job, preparation, fitting, inference; and new data for a tree."""
