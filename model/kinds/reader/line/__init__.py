"""From a picture to the strip that a reader takes."""

from capsnet.model.kinds.reader.line.finder import FIELD_SIDE, Cut, Line, find_line, other_lines

__all__ = ["FIELD_SIDE", "Cut", "Line", "find_line", "other_lines"]
