"""Failures that a user can put right. Wrong arguments raise ValueError or TypeError instead."""


class KinhashError(Exception):
    """The message names the cause and, where there is one, the way out."""


class UnreadableImageError(KinhashError):
    """A file is not a picture that can be decoded."""

    def __init__(self, source: str, reason: str) -> None:
        super().__init__(source, reason)
        self.source, self.reason = source, reason

    def __str__(self) -> str:
        return f"Cannot read {self.source}: {self.reason}."


class ModelUnavailableError(KinhashError):
    """A network's weights cannot be had, or are not the expected ones."""


class CollectionError(KinhashError):
    """A collection is missing, busy, damaged or too new."""


class DataError(KinhashError):
    """A data set, or a file of features, labels or pairs, is missing or malformed."""
