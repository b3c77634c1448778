"""Fitting what tells unknown rows from known ones. `model.novelty` computes it."""
