"""Numbers and forms for the tests, written with the fixture digits."""

from PIL import ImageDraw, ImageFont

from tests.pictures import ink_of, sheet

MM = 6  # pixels
A4 = 210 * MM, 297 * MM
INK = (20, 20, 60)


def write(paper, text, left, top, height, pitch=None):
    """Returns each digit's box. With a `pitch`, each is centred in a cell of that width."""
    boxes, draw = [], ImageDraw.Draw(paper)
    for character in text:
        if character == ".":
            draw.ellipse((left, top + 0.87 * height, left + 0.13 * height, top + height), INK)
            left += 0.35 * height
        elif character == "-":
            draw.line((left, top + height / 2, left + 0.45 * height, top + height / 2), INK, max(2, height // 10))
            left += 0.65 * height
        else:
            ink = ink_of(character, height)
            x, y = round(left + (pitch - ink.width) / 2 if pitch else left), round(top + height - ink.height)
            paper.paste(INK, (x, y), ink)
            boxes.append((x, y, x + ink.width, y + ink.height))
            left += pitch or ink.width + 0.2 * height
    return boxes


def number(text, height=40):
    paper = sheet((round(height * (1.1 * len(text) + 1)), 2 * height))
    write(paper, text, height // 2, height // 2, height)
    return paper


def field_box(row):
    return 40 * MM, (30 + 16 * row) * MM, 85 * MM, (39 + 16 * row) * MM


def form_page(texts, style="frame", shift=(0, 0)):
    """A field for each text, each under a caption, with the whole page moved by `shift` millimetres."""
    page = sheet(A4)
    draw = ImageDraw.Draw(page)
    for row, text in enumerate(texts):
        left, top, right, bottom = field_box(row)
        pitch = (right - left) / 6 if style == "comb" else None
        draw.text((left, top - 4 * MM), "Postal code", "black", ImageFont.load_default(3 * MM))
        if style in ("frame", "comb"):
            draw.rectangle((left, top, right, bottom), None, "black", 2)
        if style == "line":
            draw.line((left, bottom, right, bottom), "black", 2)
        for cell in range(1, 6) if pitch else ():
            draw.line((left + cell * pitch, top, left + cell * pitch, bottom), "black", 2)
        write(page, text, left if pitch else left + 2 * MM, top + 2 * MM, 5 * MM, pitch)
    return page.rotate(0, translate=(shift[0] * MM, shift[1] * MM), fillcolor="white")


def fields_csv(*names):
    rows = [",".join([name, *map(str, field_box(row))]) for row, name in enumerate(names)]
    return "name,left,top,right,bottom\n" + "\n".join(rows)
