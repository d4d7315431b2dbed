"""Generated training images: one set of hands, fonts, boxes and paper, for readers and for digit models."""
