"""An image file: its pixels, and the same file with boxes painted out."""

import io
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageOps

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.vision.layout import Box
from browsesafe_guard.vision.strips import Pixels

_FORMATS = ("PNG", "JPEG", "WEBP")
_PAINT = (0, 0, 0, 255)
_PAINT_MARGIN = 2


class Picture:
    def __init__(self, data: bytes, max_pixels: int) -> None:
        too_large = Unreadable(f"more than {max_pixels} pixels (limits.max_pixels)")
        try:
            image = Image.open(io.BytesIO(data), formats=_FORMATS)  # reads the header only
            if image.width * image.height > max_pixels:
                raise too_large
            if getattr(image, "is_animated", False):
                raise Unreadable("animated images are not read")
            self._format = image.format
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I"):  # converting would clip 16 bits, not scale them
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            self._image = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
        except Image.DecompressionBombError:
            raise too_large from None
        except (OSError, SyntaxError, ValueError):
            raise Unreadable("not a whole PNG, JPEG or WebP image") from None

    def appearances(self) -> list[Pixels]:
        """One reader drops transparency, and another lays the image on black or on white."""
        images = [self._image]
        if self._image.mode == "RGBA" and self._image.getchannel("A").getextrema() != (255, 255):
            grey = Image.new("RGBA", self._image.size, "#808080")
            images.insert(0, Image.alpha_composite(grey, self._image))
        return [np.array(image.convert("RGB")) for image in images]

    def painted_out(self, boxes: Iterable[Box]) -> bytes:
        image, margin = self._image.copy(), _PAINT_MARGIN
        for left, top, right, bottom in boxes:
            image.paste(_PAINT, (left - margin, top - margin, right + margin, bottom + margin))
        image.info.clear()  # comments were not scanned
        file = io.BytesIO()
        image.save(file, self._format, quality=92, compress_level=3)
        return file.getvalue()
