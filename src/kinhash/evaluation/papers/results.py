"""An experiment's records, and their means over seeds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinhash.evaluation.papers.protocols import Experiment, Run

RunRecord = dict[str, Any]  # one run with one seed
_TITLES = {
    "skhl": "SKHL-MKL",
    "itq": "PCA-ITQ",
    "ssh-nonorthogonal": "SSH, non-orthogonal",
    "kinhash": "KinHash",
}


def title_of(method: str, view: str = "all") -> str:
    """A method's name as the papers print it."""
    if method == "skhl" and view != "all":
        return "SKHL"
    return _TITLES.get(method, method.upper())


@dataclass
class Results:
    """All the records of one experiment."""

    experiment: Experiment
    records: list[RunRecord]
    quick: bool

    def values(self, run: Run, name: str) -> NDArray[Any]:
        """What a run's records hold under `name`, with a row for each seed."""
        wanted = run._asdict().items()
        return np.array([record[name] for record in self.records if wanted <= record.items()])

    def mean(self, run: Run, name: str) -> Any:
        """The mean of `values` over the seeds."""
        return self.values(run, name).mean(axis=0)

    @property
    def metrics(self) -> dict[str, str]:
        """The title of each metric that is reported."""
        return {
            "precision_at_k": f"Precision@{self.experiment.k}",
            "map": "mAP",
            "precision_in_radius": "Precision within radius 2",
            "success_rate": "Success rate at radius 2",
        }

    def table(self, name: str) -> list[list[str]]:
        """Methods by code length, each cell a mean and a standard deviation over the seeds."""
        rows = [["Method", *(f"{bits} bits" for bits in self.experiment.bits)]]
        for method in self.experiment.methods:
            cells = (self.values(Run(method, bits), name) for bits in self.experiment.bits)
            rows.append([title_of(method), *map(_mean_and_spread, cells)])
        return rows


def _mean_and_spread(values: Any) -> str:
    """One seed has no spread."""
    mean = f"{values.mean():.3f}"
    return mean if len(values) == 1 else f"{mean} ± {values.std():.3f}"
