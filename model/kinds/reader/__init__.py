"""A reader reads a whole number, or every field of a form."""
