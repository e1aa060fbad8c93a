"""Requests that cannot fit are refused, under each kind of cap."""

import subprocess
import sys
from pathlib import Path

import pytest

import borrowzoo as bz
from borrowzoo import memory, runner

CAPPED = """
import resource, psutil, pytest, borrowzoo as bz

data = bz.datasets.sleepstudy()
fit = bz.sample(bz.models.MEM(data, "Reaction", "Subject", 308), random_seed=0)
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
many = data.iloc[[0] * 50_000]
with pytest.raises(MemoryError, match="50,000 rows would take 1.6 GB.*Pass draws="):
    bz.predict(fit, many)
assert bz.predict(fit, many, draws=10).shape == (4, 10, 50_000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_cap_on_the_process_is_met_and_the_remedy_works():
    assert (
        subprocess.run([sys.executable, "-c", CAPPED], cwd=Path(__file__).parents[1]).returncode
        == 0
    )


def test_what_no_machine_holds_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"It would take 1e\+06 GB.*Ask for less"):
        memory.require_memory(1e15, "It", "Ask for less.")


def test_a_finished_fit_is_kept_if_its_log_likelihood_cannot_be_held(monkeypatch):
    def refuse(reader):
        raise MemoryError

    monkeypatch.setattr(runner, "log_likelihood_group", refuse)
    fit = bz.sample(bz.models.MEM(bz.datasets.sleepstudy(), "Reaction", "Subject", 308))
    assert set(bz.log_likelihood(fit).children) - set(fit.children) == {"log_likelihood"}


def test_a_containers_limit_counts_but_its_file_cache_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTAINER", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 500000000\nfile 499000000\n")
    (tmp_path / "memory.max").write_text("1000000000\n")
    memory.require_memory(1e8, "It", "")
    with pytest.raises(MemoryError, match=r"It would take 0.4 GB.*Ask for less"):
        memory.require_memory(4e8, "It", "Ask for less.")
    (tmp_path / "memory.max").write_text("max\n")
    memory.require_memory(4e8, "It", "")
