"""Train a finder on crops of labelled pictures."""
