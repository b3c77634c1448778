"""What the report holds for a quantity alone."""
