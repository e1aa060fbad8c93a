"""Holds a memory estimate to the peak that NumPy's allocations really reach."""

import tracemalloc

import pytest

from borrowzoo import memory

BLOCKS = 8e6  # of work in progress, which the spare room of every estimate is for


def traced(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_refused_early_if_short(work, monkeypatch, early=0.5):
    """With a little less free than its peak, `work` is refused before a share of that is taken."""
    monkeypatch.setattr("borrowzoo.blocks.MOST_THREADS", 1)
    monkeypatch.setattr(memory, "_can_hold", lambda size: True)  # whose probe would be the peak
    work()
    peak = traced(work)
    monkeypatch.setattr(memory, "_can_hold", lambda size: size - memory._SPARE < peak - BLOCKS)

    def refused():
        with pytest.raises(MemoryError, match=r"would take .* GB, more than is free\. \w"):
            work()

    assert traced(refused) < early * peak
