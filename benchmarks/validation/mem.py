"""`MEM` and `RBF`: historical controls, real sources subsampled, and the RBF paper's design."""

from functools import partial

from . import history, sources
from .cells import score, show, worst

MODELS = {"MEM": sources.mem, "RBF": sources.rbf}
DRIFTING = ["wages (skewed)", "admissions (rare)", "visits (zero-heavy)"]


def historical_controls():
    table = history.error_rates()
    show("MEM: a new trial beside earlier arms", table)
    table = table.drop(index="alone", level="method")
    yield worst("MEM: type I error over drifts", table, "type_1", at_most=0.13)
    yield worst("MEM: power gained with no drift", table, "gain", at_least=0.1)
    table = history.real_error_rates(DRIFTING, 100)
    show("MEM: arms drawn from real tables", table)
    table = table.drop(index="alone", level="method")
    yield worst("MEM: type I error, real tables", table, "type_1", at_most=0.13)


def subsampled():
    for title, names in [("Daynamica", sources.emotions()), ("other tables", sources.TABLES)]:
        if names:
            table = sources.subsampled(f"MEM: {title}", MODELS, names, {11: 60, 147: 5})
            yield worst(f"MEM: coverage, {title}", table, "coverage", at_least=0.9)
            yield worst(f"MEM: error over no borrowing, {title}", table, "mse_ratio", at_most=1.2)


def first_simulation():
    found = sources.first_simulation({k: partial(v, primary=0) for k, v in MODELS.items()}, 1000)
    for method, simple, bound in [("MEM", "alone", 0.8), ("RBF", "published", 1)]:
        table = score(found, simple)
        show(f"Simulation I, over {simple}", table[["rmse", "coverage", "mse_ratio"]])
        name = f"{method}: error over {simple}, Simulation I"
        yield worst(name, table.xs(method, level="method"), "mse_ratio", at_most=bound)


def validate():
    yield from historical_controls()
    yield from subsampled()
    yield from first_simulation()
