from functools import partial

import borrowzoo as bz
from benchmarks.calls import Workload, grouped
from borrowzoo import estimands, models, plots


def mem(scale):
    data = grouped(2000 * scale, 100 * scale)
    make = partial(models.MEM, data, "y", "g", 1, inclusion=bz.priors.RBF("trait"))
    calls = [estimands.borrowing, estimands.esss, estimands.top_models]
    return Workload(make, data, [*calls, plots.posterior, plots.inclusion])


def mixture(scale):
    data = grouped(2000 * scale, 100 * scale)
    calls = [estimands.borrowing, estimands.source_clusters, estimands.characteristic_roles]
    make = partial(models.SourceMixture, data, "y", "g", ["trait"])
    return Workload(make, data, [*calls, plots.source_estimates, plots.borrowing_map])


def basket(scale):
    data = grouped(200 * scale, 12)
    calls = [estimands.modal_matrix, partial(estimands.exceedance, null_rate=0.2)]
    make = partial(models.BasketMEM, data, "z", source="g")
    return Workload(make, data, [*calls, plots.borrowing_map])


WORKLOADS = {"MEM": mem, "SourceMixture": mixture, "BasketMEM": basket}
