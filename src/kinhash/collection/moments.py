"""Naming a moment of a video in a file of pairs, as a URL does: clip.mp4#t=12.5."""

import re
from pathlib import Path

from kinhash.collection.lessons import Subject
from kinhash.collection.sheets import Names

MOMENT_MARK = "#t="
_MOMENT = re.compile(rf"(.+){MOMENT_MARK}(-?\d+(?:\.\d+)?(?:e[-+]\d\d)?)")


class NamesAndMoments(Names):
    def subject(self, written: object, beside: Path | None = None) -> Subject:
        try:
            return super().subject(written, beside)
        except LookupError:
            if not (moment := _MOMENT.fullmatch(str(written))):
                raise
        return super().subject(moment[1], beside)._replace(time=float(moment[2]))
