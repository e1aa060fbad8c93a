"""The tree sampler against an enumeration of all trees, written from the prior's definition."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from borrowzoo.kernels.forest import packing
from borrowzoo.kernels.forest.backfit import backfit, stumps
from borrowzoo.kernels.forest.design import Grid
from borrowzoo.kernels.forest.rows import sum_leaves
from borrowzoo.priors import Forest
from tests.forest.helpers import assert_mean

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 0], [1, 1]], float)  # no row is (2, 1)
WEIGHTS = np.array([1.0, 2.0])


def all_trees(split, cuts=((0, 1), (0,)), rows=None, depth=0):
    """(preorder rules, prior probability, each leaf's rows) of every tree."""
    rows = np.ones(len(X), bool) if rows is None else rows
    columns = [column for column in (0, 1) if cuts[column]]
    yield (-1,), 1 - split(depth) * bool(columns), [rows]
    for column in columns:
        chance = split(depth) * WEIGHTS[column] / WEIGHTS[columns].sum() / len(cuts[column])
        for cut in cuts[column]:
            sides = []
            for sign, side in ((-1, X[:, column] <= cut), (1, X[:, column] > cut)):
                rest = list(cuts)
                rest[column] = [other for other in cuts[column] if sign * (other - cut) > 0]
                sides.append(list(all_trees(split, rest, rows & side, depth + 1)))
            for left in sides[0]:
                for right in sides[1]:
                    rules = (column << 8 | cut, *left[0], *right[0])
                    yield rules, chance * left[1] * right[1], left[2] + right[2]


def tiny(prior):
    grid = Grid.learn(X, [None, None])
    return prior.tabulate(grid, WEIGHTS), grid.bins(X)


def run(table, bins, count, y, precision, sweeps):
    trees, total, drift = stumps(count, len(y)), np.zeros(len(y)), 0.0
    rng = np.random.default_rng(0)
    for _ in range(sweeps):
        _, drift = backfit(
            trees, table, bins, precision * (y - total), precision, total, drift, rng
        )
        yield trees, total


@pytest.mark.parametrize("information", [0.0, 1.5], ids=["prior", "posterior"])
@pytest.mark.parametrize("moves", [(0.4, 0.4), (0.15, 0.3)])
def test_one_tree_has_the_enumerated_distribution(information, moves):
    prior = Forest(base=0.8, power=0.7, grow=moves[0], prune=moves[1])
    y, precision = np.array([-1, 0.5, 0.2, 2, -2, -1, 1.2]), np.array([1, 2, 1, 0.5, 1, 0, 3])
    precision = precision * information
    exact, mean = {}, 0
    for rules, chance, leaves in all_trees(prior.split_probability):
        member = np.array(leaves, float).T
        covariance, seen = member @ member.T, precision > 0
        if information:
            total = covariance[np.ix_(seen, seen)] + np.diag(1 / precision[seen])
            chance *= stats.multivariate_normal(cov=total).pdf(y[seen])
            mean += chance * covariance[:, seen] @ np.linalg.solve(total, y[seen])
        exact[rules] = chance
    evidence = sum(exact.values())

    shapes, fits = [], []
    for trees, total in run(*tiny(prior), 1, y, precision, 60_000):
        shapes.append(tuple(trees.rules[0, : 2 * trees.leaves[0] - 1].tolist()))
        fits.append(total.copy())
    assert set(shapes) <= set(exact)
    for rules in sorted(exact, key=exact.get)[-12:]:
        assert_mean([shape == rules for shape in shapes], exact[rules] / evidence, label=rules)
    size = sum(len(rules) * chance for rules, chance in exact.items()) / evidence
    assert_mean([len(shape) for shape in shapes], size)
    for draws, expected in zip(np.transpose(fits), mean / evidence + np.zeros(len(y))):
        assert_mean(draws, expected)


def test_two_trees_have_the_enumerated_posterior_mean():
    prior, y = Forest(base=0.7, power=1), np.array([-2, 1, 0.2, 3, -2, -1, 2])
    shapes = [
        (chance, np.array(leaves, float).T @ np.array(leaves, float))
        for _, chance, leaves in all_trees(prior.split_probability)
    ]
    evidence = mean = 0
    for first_chance, first in shapes:
        for second_chance, second in shapes:
            total = first + second + np.eye(len(y))
            solved = np.linalg.solve(total, y)
            weight = (
                first_chance * second_chance * np.exp(-y @ solved / 2) / np.linalg.det(total) ** 0.5
            )
            evidence, mean = evidence + weight, mean + weight * (first + second) @ solved
    fits = [total.copy() for _, total in run(*tiny(prior), 2, y, np.ones(len(y)), 30_000)]
    for draws, expected in zip(np.transpose(fits), mean / evidence):
        assert_mean(draws, expected)


def test_prior_draws_and_log_density_match_the_enumeration():
    prior, rng = Forest(base=0.8, power=0.7), np.random.default_rng(0)
    table, _ = tiny(prior)
    exact = {rules: chance for rules, chance, _ in all_trees(prior.split_probability)}
    drawn = np.array([packing.draw_forest(table, 1, 11, rng) for _ in range(20_000)])
    scores, counts = packing.forest_log_prior(drawn, 1, table), Counter()
    for index, nodes in enumerate(drawn):
        nodes = nodes[: 2 * (nodes & 1).sum() + 1]
        rules = tuple(np.where(nodes & 1, nodes >> 1, -1).tolist())
        counts[rules] += 1
        if index < 200:
            leaves = stats.norm.logpdf(nodes[nodes & 1 == 0].view(np.float32)).sum()
            assert scores[index] == pytest.approx(np.log(exact[rules]) + leaves, abs=1e-5)
    expected = len(drawn) * np.array(list(exact.values()))
    assert stats.chisquare([counts[rules] for rules in exact], expected).pvalue > 1e-4


def test_with_no_data_a_forest_recovers_the_branching_process():
    values = np.random.default_rng(0).random((300, 6))
    grid = Grid.learn(values, [None] * 6)
    table = Forest().tabulate(grid, np.ones(6))
    sweeps = run(table, grid.bins(values), 50, np.zeros(300), np.zeros(300), 3000)
    leaves, totals = map(
        np.array, zip(*[(trees.leaves.copy(), total[0]) for trees, total in sweeps])
    )
    for count, chance in [(1, 0.05), (2, 0.95 * (1 - 0.95 / 4) ** 2)]:
        assert_mean((leaves[100:] == count).mean(axis=1), chance, 5e-4)  # a rare cut ends a range
    assert_mean(totals**2, 50)


def walk(nodes, trees, bins):
    """The sum of packed trees at one row, by plain recursion."""
    stream = iter(nodes)

    def read():
        node = next(stream)
        if not node & 1:
            return float(node.view(np.float32))
        left, right = read(), read()
        return right if bins[node >> 9] > (node >> 1 & 255) else left

    return sum(read() for _ in range(trees))


@pytest.mark.parametrize(("rows", "count", "noise"), [(33, 20, 1.0), (4500, 2, 0.02)])
def test_running_totals_and_packed_trees_agree_with_a_plain_walk(rows, count, noise):
    values = np.random.default_rng(1).random((rows, 3))
    grid = Grid.learn(values, [None] * 3)
    bins, y = grid.bins(values), 3 * np.sin(9 * values[:, 0]) * values[:, 1]
    table = Forest().tabulate(grid, np.ones(3))
    *_, (trees, total) = run(table, bins, count, y, np.full(rows, noise**-2), 400)
    assert rows < 100 or trees.leaves.max() > 20  # reaches the passes for large trees
    nodes = np.zeros(2000, np.int32)
    packing.pack(trees, nodes)
    np.testing.assert_allclose(
        packing.sum_trees(nodes[None], count, bins)[0, :rows], total, atol=1e-3
    )
    for row in (0, rows // 2, rows - 1):
        assert walk(nodes, count, bins[:, row]) == pytest.approx(total[row], abs=1e-3)
    again = stumps(count, rows)
    packing.unpack(nodes, bins, again)
    np.testing.assert_array_equal(again.leaf, trees.leaf)


@pytest.mark.parametrize("shares", [[1], [1, 2, 3], [1, 1, 1e-3], [1, 1, 0], [1] * 20], ids=str)
def test_leaf_sums_keep_their_digits_however_light_the_last_leaf(shares):
    rng = np.random.default_rng(0)
    leaf = rng.choice(len(shares), 6400, p=np.divide(shares, sum(shares))).astype(np.uint8)
    residual, weight = (1 + rng.random((2, 6400), np.float32)) * 1000
    parts = residual.astype(float) * weight, weight.astype(float)
    expected = np.column_stack([np.bincount(leaf, part, len(shares)) for part in parts])
    sums = np.empty_like(expected)
    sum_leaves(leaf, residual, weight, expected.sum(axis=0), sums)
    np.testing.assert_allclose(sums, expected, rtol=1e-6)


def test_no_limit_on_size_is_silent():
    values = np.random.default_rng(0).random((3000, 2))
    grid = Grid.learn(values, [None] * 2)
    table, y = Forest().tabulate(grid, np.ones(2)), np.sin(20 * values.sum(axis=1))
    with pytest.raises(ValueError, match="more than 256 leaves"):
        list(run(table, grid.bins(values), 1, y, np.full(3000, 1e5), 5000))
    with pytest.raises(ValueError, match="outgrown"):
        packing.pack(stumps(5, 1), np.zeros(4, np.int32))
    with pytest.raises(ValueError, match="not the packed trees"):
        packing.sum_trees(np.ones((1, 9), np.int32), 1, grid.bins(values))
