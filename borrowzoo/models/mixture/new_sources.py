"""Draws the mean and the SD of sources that a fit has not seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .characteristics import Coded
from .specification import TAIL_DF, deviation_scale


@dataclass(frozen=True)
class NewSources:
    """`known` has, for each fitted source, a one, its numeric values and a 0/1 for each level."""

    new: Coded
    known: np.ndarray
    state: dict[str, Any]

    @classmethod
    def of(
        cls, new: Coded, numeric: np.ndarray, levels: np.ndarray, state: dict[str, Any]
    ) -> "NewSources":
        """From the fitted sources' `numeric` characteristics and `levels`."""
        indicators = np.zeros((len(levels), len(new.frequency)))
        np.put_along_axis(indicators, levels, 1, axis=1)
        return cls(new, np.column_stack([np.ones(len(levels)), numeric, indicators]), state)

    def draw_theta(self, draws: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """(draw, new source): a cluster given the characteristics, then a mean within it."""
        logs = self._log_cluster_weights(draws)
        ends = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
        cluster = (ends < ends[:, -1:] * rng.random(ends[:, -1:].shape)).sum(axis=1)
        theta = draws["centre"][:, None] + np.take_along_axis(draws["offset"], cluster, axis=1)
        if "beta" in draws:
            theta += draws["beta"] @ self.new.design.T
        tau = deviation_scale(draws, self.state["tight_spread"])
        deviation = rng.standard_t(TAIL_DF, theta.shape)
        outlier = rng.random(theta.shape) < self.state["outlier_probability"]
        return theta + np.hypot(tau[:, None], outlier * self.state["outlier_spread"]) * deviation

    def draw_sigma(self, draws: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """(draw, new source) draws of the SD within a source."""
        shape = (len(draws["centre"]), len(self.new.design))
        if "variance_df" not in draws:
            return np.full(shape, self.state["typical_sd"])
        df = draws["variance_df"][:, None]
        return self.state["typical_sd"] * np.sqrt((df - 2) / rng.chisquare(df, shape))

    def _log_cluster_weights(self, draws: dict[str, np.ndarray]) -> np.ndarray:
        """(draw, cluster, new source), up to a constant."""
        new, numerics = self.new, self.new.numeric.shape[1]
        inside = draws["membership"][:, None] == np.arange(draws["offset"].shape[1])[:, None]
        size, sums, counts = np.split(inside @ self.known, [1, 1 + numerics], axis=-1)
        r = draws.get("share", np.empty((1, 0)))[:, None]
        weight = 1 - r + size * r
        gain = (r / weight)[..., :numerics]
        typical, variance = gain * sums, (1 - r[..., :numerics]) * (1 + gain)
        logs = np.log(size + self.state["concentration"])
        logs -= (np.log(variance) + typical**2 / variance).sum(axis=-1, keepdims=True) / 2
        logs = logs + (typical / variance) @ new.numeric.T - (0.5 / variance) @ new.numeric.T**2
        owner = numerics + np.repeat(np.arange(new.levels.shape[1]), np.diff(new.first_level))
        by_level = np.log((1 - r[..., owner] * (1 - counts / new.frequency)) / weight[..., owner])
        for levels in new.levels.T:
            logs += by_level.take(levels, axis=-1)
        return logs
