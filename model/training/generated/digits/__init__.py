"""Single digits, and pictures that hold none, for the digit models."""
