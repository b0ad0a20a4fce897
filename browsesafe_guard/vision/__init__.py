"""Pixels in, lines of text out. Only `layout` can be imported without the [vision] extra."""

from importlib.util import find_spec

MISSING = "screenshots need the [vision] extra: pip install 'browsesafe-guard[vision]'"


def is_installed() -> bool:
    return all(map(find_spec, ("cv2", "PIL", "rapidocr")))
