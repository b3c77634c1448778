"""A run: from rows to a scored model and its folder. The command and the scripts share it."""
