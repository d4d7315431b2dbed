"""From an uploaded file to the pixels that the network reads."""
