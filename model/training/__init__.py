"""Data sets, the training loop, evaluation and export. Internal: use `capsnet train`."""
