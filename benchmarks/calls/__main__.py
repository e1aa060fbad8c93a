"""Times every public call of every model: `python -m benchmarks.calls [workload ...]`.

Each workload runs at a tenth of its usual size, at that size and at ten times it, in a process of
its own and at default settings. With workloads named, every call's seconds are printed too.
"""

import sys

import pandas as pd

from benchmarks.calls.measure import WORKLOADS
from benchmarks.harness import report, run

SCALES = [0.1, 1, 10]


def judge(name, sizes):
    shares = {
        f"{step} {spent:.2f} s, fit {size['times']['fit']:.2f} s": spent
        / max(size["times"]["fit"] / 4, 1)
        for size in sizes
        for step, spent in size["after"].items()
    }
    worst = max(shares, key=shares.get)
    report(f"{name}: slowest later step over its allowance", shares[worst], at_most=1, detail=worst)
    usual, large = sizes[1:]
    totals = [size["times"]["fit"] + sum(size["after"].values()) for size in (usual, large)]
    detail = f"memory {large['peak_mb'] / usual['peak_mb']:.1f}×, to {large['peak_mb']:,.0f} MB"
    report(f"{name}: time at ten times the rows", totals[1] / totals[0], at_most=12, detail=detail)


for name in sys.argv[1:] or WORKLOADS:
    sizes = [run(sys.executable, "-m", "benchmarks.calls.measure", name, n) for n in SCALES]
    judge(name, sizes)
    if sys.argv[1:]:
        print(pd.DataFrame([size["times"] | size["after"] for size in sizes], SCALES).T.round(2))
