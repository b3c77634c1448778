"""From columns of cells to a network's input: the split, the schema and the scaling."""
