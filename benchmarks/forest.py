"""BART's speed and accuracy beside dbarts and bartz, and the cost of a default breast fit.

    python -m benchmarks.forest [rows ...]

Times are CPU seconds on one thread, with 200 trees on Friedman's function. Ours is the whole of
making the factory and `bz.sample`, log-likelihood included. Compiling is counted for nobody.
"""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import PEER_PYTHON, RSCRIPT, report, run

SWEEPS = {1_000: 4000, 10_000: 1000, 100_000: 100}  # half of them are warm-up
HELD_OUT = 2000
HERE = Path(__file__).parent


def friedman(rows, rng):
    x = rng.random((10, rows))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    return pd.DataFrame(x.T).add_prefix("x").assign(y=mean + rng.normal(size=rows), mean=mean)


def our_bart(folder, sweeps, preset):
    import borrowzoo as bz

    train, test = (pd.read_csv(Path(folder, name)) for name in ("train.csv", "test.csv"))
    options = {"outcome": "y", "covariates": list(train)[:10], "preset": preset or None}

    def fit(rows, draws):
        model = bz.models.BART(rows, **options)
        return bz.sample(model, draws, draws, 1, 1, thin=1, random_seed=0, progressbar=False)

    bz.predict(fit(train[:100], 5), test[:5])
    start = time.process_time()
    fitted = fit(train, int(sweeps) // 2)
    middle = time.process_time()
    mean = bz.predict(fitted, test).mean(["chain", "draw"]).values
    times = {"seconds": middle - start, "predict": time.process_time() - middle}
    return times | {"rmse": float(np.sqrt(np.mean((mean - test["mean"]) ** 2)))}


def our_fusion(copies, draws):
    import borrowzoo as bz

    data = pd.concat(bz.datasets.breast_fusion(seed)[0] for seed in range(int(copies)))
    columns = {"outcome": "time", "event": "status", "treatment": "A", "source": "source"}

    def fit(rows, draws):
        model = bz.models.FusionForest(rows, **columns, randomized="RCT", covariates=list(data)[6:])
        return bz.sample(model, draws, draws, cores=2, random_seed=0, progressbar=False)

    fit(data[:3668:10], 5)
    start = time.perf_counter()
    fitted = fit(data, int(draws))
    seconds, table = time.perf_counter() - start, bz.summary(fitted)
    with tempfile.TemporaryDirectory() as folder:
        bz.save(fitted, Path(folder, "fit.nc"))
        size = Path(folder, "fit.nc").stat().st_size / 1e6
    worst = {"ess": table["ess"][:2].min(), "r_hat": table["r_hat"][:2].max()}
    return {"seconds": seconds, "file_mb": size, "sigma_ess": table["ess"][2:].min(), **worst}


def child(*arguments):
    return run(sys.executable, "-m", "benchmarks.forest", "--child", *arguments)


def compare_bart(rows):
    rng, sweeps = np.random.default_rng(rows), SWEEPS[rows]
    with tempfile.TemporaryDirectory() as folder:
        friedman(rows, rng).to_csv(Path(folder, "train.csv"), index=False)
        friedman(HELD_OUT, rng).to_csv(Path(folder, "test.csv"), index=False)
        ours, plain = (child("our_bart", folder, sweeps, preset) for preset in ("", "published"))
        dbarts = run(RSCRIPT, HERE / "forest_dbarts.R", folder, sweeps)
        bartz = run(PEER_PYTHON, HERE / "forest_bartz.py", folder, sweeps)

    def cost(result):
        nanoseconds = result["seconds"] / (rows * 200 * sweeps) * 1e9
        return f"{nanoseconds:.2f} ns a row and tree, {result['peak_mb']:.0f} MB"

    for label, own in [("BART", ours), ("BART without smooth terms", plain)]:
        for name, peer, target in [("dbarts", dbarts, 3), ("bartz", bartz, 2)]:
            ratio, detail = peer["seconds"] / own["seconds"], f"{cost(own)}; {name} {cost(peer)}"
            report(f"{label}, {rows:,} rows: speed / {name}", ratio, at_least=target, detail=detail)
    if rows <= 10_000:
        detail = f"{ours['rmse']:.3f} ({plain['rmse']:.3f} plain); dbarts {dbarts['rmse']:.3f}"
        ratio = ours["rmse"] / dbarts["rmse"]
        report(f"BART, {rows:,} rows: held-out RMSE / dbarts", ratio, at_most=1, detail=detail)
        ratio = dbarts["predict"] / ours["predict"]
        report(f"BART, {rows:,} rows: prediction speed / dbarts", ratio, at_least=2)


def time_fusion():
    breast = child("our_fusion", 1, 1000)
    report("Breast: seconds on two cores", breast["seconds"], at_most=35)
    detail = f"sigma's is {breast['sigma_ess']:.0f}"
    report("Breast: ESS of the average effect", breast["ess"], at_least=400, detail=detail)
    report("Breast: R-hat less 1", breast["r_hat"] - 1, at_most=0.01)
    report("Breast: peak MB of a process", breast["peak_mb"], at_most=1000)
    report("Breast: file MB", breast["file_mb"], at_most=150)
    large = child("our_fusion", 28, 65)  # the fewest draws that leave out the log-likelihood
    detail = f"4 chains of 65 draws, {large['seconds']:.0f} s"
    report("Fusion, 102,704 rows: peak MB", large["peak_mb"], at_most=4000, detail=detail)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        warnings.simplefilter("ignore")
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        for count in [int(rows) for rows in sys.argv[1:]] or SWEEPS:
            compare_bart(count)
        if not sys.argv[1:]:
            time_fusion()
