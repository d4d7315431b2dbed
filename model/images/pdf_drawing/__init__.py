"""The child process of `pdf.py`, which draws a page as a viewer does. It starts for each page, so it imports little.

PDFium leaves out whatever it cannot draw, without a word. A field would then pass for blank, so each part is checked.
"""
