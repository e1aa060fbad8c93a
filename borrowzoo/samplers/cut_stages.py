"""Any PyMC model as the second stage of a cut. Importing this module imports PyMC."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.initial_point import make_initial_point_fn
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods import CompoundStep

from ..factory import Settings
from ..graphs import Compiled
from .cut import CHAINS, Draw, Run, SecondStage
from .nuts import raw_column, run_nutpie

type Feed = Callable[[Draw, np.random.Generator], dict[str, np.ndarray]]

_TUNE = 100


def graph_stage(model: pm.Model, feed: Feed, pilot: Draw, settings: Settings) -> SecondStage:
    """Compile `model`, whose `pm.Data` get the values that `feed` makes of a first-stage draw."""
    pm.set_data(feed(pilot, settings.rng), model=model)
    settings = replace(settings, chains=max(CHAINS, settings.chains), thin=1, progressbar=False)
    is_smooth = set(assign_step_methods(model)[1]) == {pm.NUTS}
    return (_NutsStage if is_smooth else _StepStage)(model, feed, settings)


class _GraphStage(SecondStage):
    def __init__(self, model: pm.Model, feed: Feed, settings: Settings) -> None:
        self.feed, self.settings = feed, settings
        self.names = [variable.name for variable in model.free_RVs + model.deterministics]
        self.coords = {dim: list(labels) for dim, labels in model.coords.items() if labels}
        self.dims = {}
        for name in self.names:
            given = model.named_vars_to_dims.get(name) or [None] * model[name].ndim
            self.dims[name] = tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))


class _NutsStage(_GraphStage):
    """nutpie, started from a pilot fit's draws. A repeat starts afresh, with smaller steps."""

    def __init__(self, model: pm.Model, feed: Feed, settings: Settings) -> None:
        super().__init__(model, feed, settings)
        self.cold = Compiled.of(model).for_nutpie()
        pilot = self._sample(self.cold, replace(settings, draws=self.least_draws), 0.8)
        starts = np.concatenate(pilot.positions)
        self.warm = replace(self.cold, initial_point_func=lambda seed: starts[seed % len(starts)])

    def given(self, draw: Draw, rng: np.random.Generator) -> Callable[[int, int], Run]:
        data = self.feed(draw, rng)

        def sample(draws: int, effort: int) -> Run:
            short = replace(self.settings, chains=CHAINS, cores=1, rng=rng)
            short = replace(short, draws=draws, tune=_TUNE * effort)
            if effort == 1:
                try:
                    return self._sample(self.warm.with_data(**data), short, 0.8)
                except RuntimeError:  # these data rule out every draw of the pilot
                    pass
            return self._sample(self.cold.with_data(**data), short, 1 - 0.2 / effort)

        return sample

    def _sample(self, compiled: Any, settings: Settings, target_accept: float) -> Run:
        options = {"store_unconstrained": True, "target_accept": target_accept}
        trace = run_nutpie(compiled, settings, return_raw_trace=True, **options)
        (draws, stats), length = trace.get_arrow_trace(), settings.draws
        return Run(
            {name: raw_column(draws, name, length, compiled.shapes[name]) for name in self.names},
            raw_column(stats, "unconstrained_draw", length, (compiled.n_dim,)),
            int(raw_column(stats, "diverging", length).sum()),
        )


class _StepStage(_GraphStage):
    """PyMC's own steps, for a model with discrete variables. They share the model's data."""

    thread_safe = False

    def __init__(self, model: pm.Model, feed: Feed, settings: Settings) -> None:
        super().__init__(model, feed, settings)
        self.model = model
        given, assigned = assign_step_methods(model)
        steps = instantiate_steppers(model, given, assigned)
        self.step = CompoundStep(steps if isinstance(steps, list) else [steps])
        outputs = model.replace_rvs_by_values([model[name] for name in self.names])
        self.expand = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
        self.log_density = model.compile_logp()
        continuous = {model.values_to_rvs[value] for value in model.continuous_value_vars}
        self.cold = make_initial_point_fn(model=model, jitter_rvs=continuous)
        self.starts = [
            self._chain(self._start([], rng), settings.tune, 1, rng)[0][0]
            for rng in settings.rng.spawn(settings.chains)
        ]

    def given(self, draw: Draw, rng: np.random.Generator) -> Callable[[int, int], Run]:
        pm.set_data(self.feed(draw, rng), model=self.model)

        def sample(draws: int, effort: int) -> Run:
            picks = rng.choice(len(self.starts), CHAINS, replace=False)
            starts = [self._start([self.starts[pick]], rng) for pick in picks]
            chains, divergences = zip(*(self._chain(s, _TUNE * effort, draws, rng) for s in starts))
            points = [point for chain in chains for point in chain]
            flat = [np.concatenate([np.ravel(v) for v in point.values()]) for point in points]
            variables = {
                name: np.reshape(values, (CHAINS, draws, *np.shape(values[0])))
                for name, values in zip(self.names, zip(*map(self.expand, points)))
            }
            return Run(variables, np.reshape(flat, (CHAINS, draws, -1)), sum(divergences))

        return sample

    def _start(self, warm: list[Draw], rng: np.random.Generator) -> Draw:
        for attempt in range(100):
            point = warm[attempt] if attempt < len(warm) else self.cold(rng.integers(2**30))
            if np.isfinite(self.log_density(point)):
                return point
        raise ValueError("The downstream model has no valid start for one of the upstream draws.")

    def _chain(
        self, point: Draw, tune: int, draws: int, rng: np.random.Generator
    ) -> tuple[list[Draw], int]:
        self.step.setup_chain(rng.spawn(1)[0], tune, draws)
        for method in self.step.methods:
            method.tune = True
        self.step.reset_tuning()
        for _ in range(tune):
            point, _stats = self.step.step(point)
        self.step.stop_tuning()
        points: list[Draw] = []
        divergences = 0
        for _ in range(draws):
            point, stats = self.step.step(point)
            points.append({name: np.copy(value) for name, value in point.items()})
            divergences += any(entry.get("diverging", False) for entry in stats)
        return points, divergences
