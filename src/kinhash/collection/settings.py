"""How a collection's views and codes are made, and how far its updates have come."""

from dataclasses import dataclass, field
from typing import NamedTuple

RECIPE_NAME = "recipe.json"  # a copy of what the user chose, in case the catalogue is lost
DEFAULT_FEATURES = "dinov2"
DEFAULT_METHOD = "kinhash"
DEFAULT_BITS = 256


class ViewForm(NamedTuple):
    """What comparing a view needs to know of its descriptor."""

    width: int
    weight: float = 1.0
    is_histogram: bool = False
    has_mixed_units: bool = False


@dataclass
class Settings:
    features: list[str]
    forms: list[ViewForm]
    method: str
    bits: int
    asked_bits: int | None  # None leaves the length to kinhash when the method or features change
    has_pictures: bool = True  # or else the user's own vectors
    exclude: list[str] = field(default_factory=list)
    model_dir: str | None = None
    folder: str | None = None  # only where the store lies outside it

    revisions: list[int] = field(default_factory=list)  # of the descriptors
    descriptors: str | None = None  # a blob's name, as are the next two
    plain: str | None = None  # None until there is an item
    hasher: str | None = None
    learnt_from: int | None = None  # how many files a descriptor that learns was fitted among

    fitted_up_to: int = 0  # the last item that the model's fit could see; 0 for a stand-in
    fitted_among: int = 0  # how many items there were then
    teaching: str = ""  # the state of the lessons that the model was fitted on
    n_taught: int = 0  # how many of their labels and pairs named items that were there
    is_taught: bool = False  # whether that changed the model
    view_weights: list[float] = field(default_factory=list)

    decoders: str = ""  # the versions that could not decode the skipped files
    mounts: list[str] = field(default_factory=list)  # sub-folders that were on other drives
    listing: str = ""  # a digest of the folder's listing, if the catalogue agrees with it wholly
    complete: bool = False
    commit: str = ""  # tells readers whether their snapshot still holds

    def __post_init__(self) -> None:
        self.forms = [ViewForm(*form) for form in self.forms]  # JSON keeps them as lists
