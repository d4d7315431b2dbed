"""The finder: every thing in a picture, with its class, place, size and direction."""
