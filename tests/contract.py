"""How a factory joins the contract test: one `Case` in its folder's `contract_cases.py`."""

import multiprocessing
import pickle
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np

import borrowzoo as bz


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    data: Callable  # () -> a small DataFrame
    make: Callable  # (data, **options) -> factory; passes on missing=
    outcome: str
    key: str  # a summary row that does not depend on how levels are named
    key_units: int | None = None  # 1: scales with the outcome; 0: does not; None: it has no units
    in_outcome_units: tuple = ()  # other columns to rescale with the outcome
    labels: tuple = ()  # text columns, whose levels may be renamed
    named_levels: tuple = ()  # levels that `make` or `key` names, which keep their names
    predictor: str | None = None  # a column where an unseen level is an error
    group: str | None = None  # a column where an unseen level is a new group
    predicts: bool = True
    comparable: bool = True
    proper: bool = True  # has proper priors, so prior predictive draws and a log_prior group
    exact: bool = False
    estimands: tuple = ()  # functions of a fit that must agree after loading
    sampling: dict = field(default_factory=lambda: {"draws": 200, "tune": 200, "chains": 2})

    def fit(self, data=None, **options):
        factory = self.make(self.data() if data is None else data)
        defaults = {"random_seed": 1, "cores": 1, "progressbar": False, **self.sampling}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bz.ConvergenceWarning)
            return bz.sample(factory, **defaults | options)

    def answers(self, fit):
        """What every function says of the fit."""
        answers = [bz.summary(fit), repr(bz.summary(fit)), repr(bz.diagnose(fit, quiet=True))]
        if self.predicts:
            answers.append(bz.predict(fit, self.data().head(3), kind="outcome", random_seed=2))
        return answers + [estimand(fit) for estimand in self.estimands]


def all_cases():
    files = sorted(Path(__file__).parent.glob("*/contract_cases.py"))
    modules = (import_module(f"tests.{file.parent.name}.contract_cases") for file in files)
    return {case.name: case for module in modules for case in module.CASES}


if __name__ == "__main__":  # the second process of the contract test
    name, folder = sys.argv[1], Path(sys.argv[2])
    multiprocessing.set_start_method("spawn")
    np.random.seed(99)  # noqa: NPY002
    case = all_cases()[name]
    loaded = bz.load(folder / "fit.nc")
    bz.save(loaded, folder / "fit.nc")
    again = case.fit(cores=2, random_seed=np.random.default_rng(1))
    results = case.answers(loaded), again["posterior"].to_dataset()
    (folder / "results.pickle").write_bytes(pickle.dumps(results))
