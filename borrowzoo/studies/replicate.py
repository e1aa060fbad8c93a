"""One replicate of a study, as a worker runs it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

import cloudpickle
import numpy as np

from ..blocks import thread_pools, using_cores
from ..runner import run, sample

type Row = dict[str, Any]

ESTIMATES = ["mean", "sd", "lower", "upper"]
_SAMPLE = signature(sample)


@dataclass(frozen=True)
class Plan:
    """All that decides a study's results."""

    simulate: Callable[..., tuple[Any, Mapping[str, float]]]
    models: Mapping[str, Callable[[Any], Any]]
    metrics: Mapping[str, Callable[..., Any]]
    scenarios: list[dict[str, Any]]
    sampling: Mapping[str, Any]
    seed: int

    def replicate(self, scenario: int, number: int) -> list[Row]:
        """A row for each model and quantity, or one with the `error` for a model that failed."""
        # Scenarios share each replicate's random numbers, which sharpens contrasts between them.
        for_data, for_fits = np.random.SeedSequence(self.seed, spawn_key=(number,)).spawn(2)
        simulated = self.simulate(np.random.default_rng(for_data), **self.scenarios[scenario])
        if not (isinstance(simulated, tuple) and isinstance(simulated[-1], Mapping)):
            raise TypeError("simulate must return (data, truth), where truth is a dict.")
        data, truth = simulated
        rows = []
        for name, make_model in self.models.items():
            try:
                # A copy, so that no model sees what another did to the data.
                model = make_model(copy.deepcopy(data))
                rows += [{"model": name} | row for row in self._fit(model, truth, for_fits)]
            except Exception as error:
                rows.append({"model": name, "error": f"{type(error).__name__}: {error}"})
        return rows

    def _fit(
        self, model: Any, truth: Mapping[str, float], seed: np.random.SeedSequence
    ) -> list[Row]:
        rng = np.random.default_rng(copy.copy(seed))
        call = _SAMPLE.bind(model, **self.sampling, cores=1, random_seed=rng, progressbar=False)
        call.apply_defaults()
        reader = run(*call.args, with_log_likelihood=bool(self.metrics))
        table = reader.table
        estimates = dict(zip(table.index, table[ESTIMATES].to_numpy().tolist()))
        if estimates.keys().isdisjoint(truth):
            raise KeyError(f"truth names none of the summary's rows, such as {table.index[0]!r}")
        shared: Row = {"converged": not reader.convergence()}
        for name, metric in self.metrics.items():
            try:
                value = metric(reader.fit, truth)
                if hasattr(value, "items"):
                    shared |= {f"{name}.{part}": float(number) for part, number in value.items()}
                else:
                    shared[name] = float(value)
            except Exception as error:  # the fit itself stands
                shared["metric_error"] = f"{name}: {type(error).__name__}: {error}"
        return [
            {
                "quantity": name,
                "truth": float(value),
                **dict(zip(ESTIMATES, estimates[name])),
                **shared,
            }
            for name, value in truth.items()
            if name in estimates
        ]


def run_replicate(plan: bytes, scenario: int, number: int) -> list[Row]:
    """The task that executors get. The plan comes pickled, so functions from a notebook travel."""
    unpacked = cloudpickle.loads(plan)
    with thread_pools().limit(limits=1), using_cores(1):
        return unpacked.replicate(scenario, number)
