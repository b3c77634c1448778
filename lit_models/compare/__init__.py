"""Models compared over repeated splits, as `psotune compare` does it."""
