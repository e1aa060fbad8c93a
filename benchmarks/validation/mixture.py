"""`SourceMixture`: a lone outlier, the RBF paper's design, other designs, and real sources."""

import numpy as np

from . import sources
from .cells import replicate, score, show, worst
from .mixture_designs import DESIGNS, outlier

MODELS = {"SourceMixture": sources.mixture}
COLUMNS = ["coverage", "coverage_se", "mse_ratio", "mse_ratio_se"]


def _outlier(cell, seed):
    return sources.answers(MODELS, *outlier(np.random.default_rng([19, seed]), *cell), seed)


def _design(name, seed):
    return sources.answers(MODELS, *DESIGNS[name](np.random.default_rng([19, seed])), seed)


def _shown(title, found, simple="alone"):
    table = score(found, simple).xs("SourceMixture", level="method")
    show(f"SourceMixture: {title}", table[COLUMNS])
    return table


def validate():
    found = replicate(_outlier, [(0.75, 12), (1, 12), (1.5, 12), (2, 12), (1.5, 60)], 400)
    found["cell"] = ["{} SDs from {} sources".format(*cell) for cell in found["cell"]]
    table = _shown("one source apart", found).filter(regex="^(1.5|2) ", axis=0)
    yield worst(
        "SourceMixture: coverage of an outlier 1.5 SDs away or more",
        table,
        "coverage",
        at_least=0.88,
    )

    table = _shown("Simulation I", sources.first_simulation(MODELS, 1000), "published")
    name = "SourceMixture: error over published RBF"
    yield worst(f"{name}, its best case", table.head(1), "mse_ratio", at_most=0.5)
    yield worst(f"{name}, Simulation I", table, "mse_ratio", at_most=1)

    real = [name for name in sources.TABLES if sources.family_of(name) == "gaussian"]
    real += sources.emotions()
    tables = {
        "designs": _shown("other designs", replicate(_design, list(DESIGNS), 100)),
        "real tables": sources.subsampled(
            "SourceMixture: real tables", MODELS, real, {11: 60, 147: 3}
        ),
    }
    for title, table in tables.items():
        yield worst(f"SourceMixture: coverage, {title}", table, "coverage", at_least=0.9)
        name = f"SourceMixture: error over no borrowing, {title}"
        yield worst(name, table, "mse_ratio", at_most=1.2)
