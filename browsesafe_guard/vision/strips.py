"""The input of the line reader, made the same way in training and in use."""

import string
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

HEIGHT = 24
FRAME = 4  # pixels of a strip for each output of the network
_STRETCH = 1.4  # so that narrow letters get a frame each

OTHER_SCRIPT = "\ufffd"
_LATIN = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýăąćčďđęěğłńňőřśšşșţțťůűźżž"
_CYRILLIC = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяєіїґўђјљњћџ"
ALPHABET = (
    f" {string.ascii_letters}{string.digits}{string.punctuation}«»¿¡€£©•ßıİ"
    f"{_LATIN}{_LATIN.upper()}{_CYRILLIC}{_CYRILLIC.upper()}{OTHER_SCRIPT}"
)


def strip_of(line: Pixels) -> NDArray[np.float32]:
    """One line at a fixed height, with paper at 0 and ink near 1, whatever their colours."""
    if line.ndim == 3:
        line = line[..., int(cv2.meanStdDev(line)[1].argmax())]
    height, width = line.shape
    size = max(2 * FRAME, round(width * HEIGHT / height * _STRETCH)), HEIGHT
    method = cv2.INTER_AREA if height > HEIGHT * _STRETCH else cv2.INTER_LINEAR
    strip = cv2.resize(line.astype(np.float32), size, interpolation=method)
    darkest, paper, lightest = np.percentile(strip[:, ::2], (1, 50, 99))
    ink = darkest - paper if paper - darkest > lightest - paper else lightest - paper
    scaled = (strip - paper) / np.copysign(max(abs(ink), 1), ink)
    return np.asarray(scaled.clip(-1.5, 1.5), np.float32)
