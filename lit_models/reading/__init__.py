"""From files to labelled columns of cells. It knows nothing of training."""
