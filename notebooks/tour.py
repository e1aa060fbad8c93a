"""A tour of borrowzoo: each method answers one question, and saves a figure in `build/tour`."""

from pathlib import Path

import pandas as pd

import borrowzoo as bz


def mem(folder: Path) -> None:
    print("What is the mean exam score of a school that sent only eight pupils?")
    exam = bz.datasets.exam()
    inclusions = {
        "No borrowing": bz.priors.Exchangeable(0),
        "MEM": bz.priors.Exchangeable(),
        "RBF": bz.priors.RBF(characteristics=["schavg", "vr", "schgend"]),
    }
    fits = {
        name: bz.sample(
            bz.models.MEM(exam, outcome="normexam", source="school", primary=54, inclusion=prior),
            random_seed=1,
        )
        for name, prior in inclusions.items()
    }
    table = pd.DataFrame({name: bz.summary(fit).loc["theta"] for name, fit in fits.items()}).T
    table["borrowed pupils"] = [bz.estimands.esss(fit) for fit in fits.values()]
    print(table.drop(columns=["ess", "r_hat"]).round(2))
    bz.plots.posterior({name: fits[name] for name in ["MEM", "RBF"]}).savefig(folder / "mem.png")


if __name__ == "__main__":
    figures = Path("build/tour")
    figures.mkdir(parents=True, exist_ok=True)
    for part in [mem]:
        part(figures)
        print()
    print(f"The figures are in {figures}.")
