"""From a raw signal to the features of its windows. It knows nothing of files or training."""
