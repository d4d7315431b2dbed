"""Find a form's boxes on a page, by fitting the page to the reference on which they were traced."""
