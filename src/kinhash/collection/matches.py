"""The results of one search, as a list that a notebook can show."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from kinhash.collection.results import Match


class Matches(list[Match]):
    """A list of `Match`, the best first. A notebook shows it as thumbnails.

    Parameters
    ----------
    folder
        The folder that their paths are relative to, or None if they are not files.
    """

    def __init__(self, matches: Iterable[Match] = (), folder: Path | None = None) -> None:
        super().__init__(matches)
        self.folder = folder

    def __getitem__(self, place: Any) -> Any:
        chosen = super().__getitem__(place)
        return Matches(chosen, self.folder) if isinstance(place, slice) else chosen

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each match, and a column for each of its fields.

        pandas must be installed.
        """
        from kinhash._util.extras import import_extra

        pandas = import_extra("pandas", extra="pandas", purpose="Making a DataFrame")
        return pandas.DataFrame(map(asdict, self), columns=[one.name for one in fields(Match)])

    def _repr_html_(self) -> str | None:
        """None makes a notebook show the plain list."""
        if self.folder is None or not self:
            return None
        from kinhash.collection.gallery import gallery_of

        return gallery_of(self, self.folder)
