"""A classifier gives an image its labels, and perhaps measures it."""
