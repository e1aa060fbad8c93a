import threading

import numpy as np
import pytest

from borrowzoo.blocks import block_streams, in_blocks, using_cores


@pytest.mark.parametrize("step", [1, 3, 7, 50])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_blocks_make_the_whole(step, axis):
    whole = np.random.default_rng(0).random((7, 7, 7), np.float32)
    joined = in_blocks(lambda block: whole.take(range(7)[block], axis), 7, step, axis=axis)
    np.testing.assert_array_equal(joined, whole, strict=True)


def test_random_blocks_differ_and_do_not_depend_on_the_cores():
    def noise(cores):
        streams = block_streams(np.random.default_rng(0))
        with using_cores(cores):
            return in_blocks(lambda block: streams(block).random(2), 100, 2)

    np.testing.assert_array_equal(noise(1), noise(4))
    assert len(set(noise(4))) == 100


def test_one_core_holds_for_blocks_within_blocks():
    most, before = [], threading.active_count()

    def inner(block):
        most.append(threading.active_count())
        return np.sort(np.random.default_rng(0).random(20_000))[:1]

    with using_cores(1):
        in_blocks(lambda block: in_blocks(inner, 20, 1)[:1], 5, 1)
    assert max(most) <= before + 2  # one at each depth; the outer one waits


def test_a_result_that_cannot_fit_is_refused_after_one_block():
    calls = []

    def block(rows):
        calls.append(rows)
        return np.zeros((1, 10**6))

    with pytest.raises(MemoryError, match=r"It would take 8e\+03 GB.*Ask for less"):
        in_blocks(block, 10**6, 1, what="It", remedy="Ask for less.")
    assert len(calls) == 1
