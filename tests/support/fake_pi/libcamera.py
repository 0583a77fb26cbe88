"""As much of libcamera's bindings as Overfly touches."""

from dataclasses import dataclass
from enum import Enum


@dataclass
class ColorSpace:
    Range = Enum("Range", "Full Limited")
    YcbcrEncoding = Enum("YcbcrEncoding", "Null Rec601 Rec709 Rec2020")

    ycbcrEncoding: object
    range: object

    @classmethod
    def Sycc(cls):
        return cls(cls.YcbcrEncoding.Rec601, cls.Range.Full)

    @classmethod
    def Rec709(cls):
        return cls(cls.YcbcrEncoding.Rec709, cls.Range.Limited)
