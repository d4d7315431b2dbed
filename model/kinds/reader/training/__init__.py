"""Train a reader of whole numbers."""
