"""A run that learns from healthy rows alone."""
