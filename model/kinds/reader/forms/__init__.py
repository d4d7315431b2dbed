"""Align a page with its form, and read its fields."""
