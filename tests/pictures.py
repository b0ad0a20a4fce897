import io

from PIL import Image, ImageChops, ImageDraw, ImageFont


def picture(lines, size=(1100, 200), font_size=16, ink="black", paper="white", mode="RGB"):
    """`lines` maps a line's top to its text. Pillow's own font was not among those trained on."""
    image = Image.new(mode, size, paper)
    for top, text in lines.items():
        ImageDraw.Draw(image).text((20, top), text, ink, ImageFont.load_default(font_size))
    return image


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def changed_area(before, after):
    return ImageChops.difference(*(opened(d).convert("RGB") for d in (before, after))).getbbox()
