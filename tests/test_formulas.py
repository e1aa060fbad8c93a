import json

import numpy as np
import pandas as pd
import pytest

from borrowzoo.formulas import Design, Formula, sorted_distinct
from borrowzoo.formulas.size import count_terms
from borrowzoo.tables import Table


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": rng.normal(size=30),
            "x": rng.uniform(1, 5, 30),
            "male": rng.random(30) < 0.5,
            "arm": np.tile(["b", "a", "v0_"], 10),
            "grade": np.repeat([3, 1, 2], 10),
        }
    )


def learn(formula, data):
    table = Table(data, Formula(formula).columns)
    design = Design.learn(formula, table)
    return design, design.matrix(table)


@pytest.mark.parametrize(
    "terms",
    [
        "arm * C(grade)",
        "bs(x, df=12):arm",
        "0 + ns(x, 7)",
        "poly(x, 9)",
        "bs(x, knots=[2, 3, 4])",
        "I(arm == 'a')",
    ],
)
def test_the_terms_are_bounded_before_they_are_computed(terms, data):
    formula = Formula(terms)
    levels = {
        alias: 3 for alias, token in formula.aliases.items() if token.column in ("arm", "grade")
    }
    least, most = count_terms(formula, formula.parsed(), levels)
    assert least <= len(learn(terms, data)[0].terms) <= most <= 60


def test_distinct_rows_are_numpys():
    codes = np.random.default_rng(0).integers(4, size=(50, 3))
    for found, expected in zip(
        sorted_distinct(codes), np.unique(codes, axis=0, return_inverse=True)
    ):
        np.testing.assert_array_equal(found, expected)


def test_terms_are_named_after_columns_and_hold_their_values(data):
    design, matrix = learn("y ~ x + male + C(grade) + arm + x:male", data)
    expected = {
        "Intercept": 1.0,
        "x": data.x,
        "male": data.male,
        "C(grade)[T.2]": data.grade == 2,
        "C(grade)[T.3]": data.grade == 3,
        "arm[T.b]": data.arm == "b",
        "arm[T.v0_]": data.arm == "v0_",
        "x:male": data.x * data.male,
    }
    assert design.terms == list(expected)
    assert design.term_columns[-2:] == [["arm"], ["x", "male"]]
    np.testing.assert_array_equal(matrix, pd.DataFrame(expected).astype(float))


@pytest.mark.parametrize(("text", "outcome"), [("y ~ x", "y"), ("~ x", None), ("x", None)])
def test_the_outcome_is_optional(text, outcome):
    formula = Formula(text)
    assert (formula.outcome, formula.columns) == (outcome, ["x"])


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x^2)", lambda d: d.x**2),
        ("np.log(x + 1)", lambda d: np.log1p(d.x)),
        ("I(x > 3)", lambda d: d.x > 3),
        ("I(arm == 'a')", lambda d: d.arm == "a"),
        ("I((x > 2) + (x > 3) - I(x > 4))", lambda d: 1 * (d.x > 2) + (d.x > 3) - (d.x > 4)),
        ("I(-(x > 3))", lambda d: -1 * (d.x > 3)),
        ("C(grade, Sum)", lambda d: 1 * (d.grade == 2) - (d.grade == 3)),
        ("scale(x)", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("C(arm, Treatment('v0_'))", lambda d: d.arm == "b"),
        ("C(grade) + grade", lambda d: d.grade),
        ("poly(x, 2, raw=TRUE)", lambda d: d.x**2),
    ],
)
def test_transforms(data, term, expected):
    np.testing.assert_allclose(learn(f"~ {term}", data)[1][:, -1], expected(data).astype(float))


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "0 + arm * x",
        "bs(x, df=5) + factor(grade)",
        "bs(x, knots=[2, 3])",
        "ns(x, 3):male",
        "cc(x, df=3)",
        "poly(x, 3) + C(arm, Sum())",
        "center(x) + scale(log(x))",
    ],
)
def test_json_state_gives_the_same_rows_of_a_full_rank_design(data, terms):
    design, matrix = learn(f"y ~ {terms}", data)
    restored = Design(**json.loads(json.dumps(design.state())))
    for rows in ([4], [7, 2, 2]):
        table = Table(data.iloc[rows, ::-1], restored.columns, keep_rows=True)
        np.testing.assert_allclose(restored.matrix(table), matrix[rows], atol=1e-12)
    assert np.linalg.matrix_rank(matrix) == len(design.terms)


def test_splines_extend_past_the_fitted_range(data):
    design, _ = learn("~ bs(x, df=4) + ns(x, df=3)", data)
    assert np.isfinite(design.matrix(Table(pd.DataFrame({"x": [0.0, 6.0]}), ["x"]))).all()


@pytest.mark.parametrize("name", ["âge", "class", "C", "log", "a.b", "`body mass (kg)`", "`it's`"])
def test_any_column_name_works(data, name):
    column = name.strip("`")
    design, matrix = learn(f"~ {name} + log({name})", data.rename(columns={"x": column}))
    assert design.terms == ["Intercept", column, f"log({column})"]
    np.testing.assert_allclose(matrix[:, 2], np.log(data.x))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x +", "does not parse"),
        ("y ~ (x", "brackets"),
        ("y ~ x ~ male", "does not parse"),
        ("y ~", "does not parse"),
        ("y ~ body mass", "backticks"),
        ("y ~ .", "does not parse"),
        ("y ~ I(x +* 2)", "does not parse"),
        ("y ~ height", "no column 'height'"),
        ("y ~ logit(x)", "unknown function 'logit'"),
        ("y ~ x.cumsum()", "unknown function 'x.cumsum'"),
        ("y ~ I(log(x).T)", "does not parse"),
        ("y ~ I(x[0])", "does not parse"),
        ("y ~ {x + 1}", "does not parse"),
        ("y ~ (1 | arm)", r"cannot have '\|'"),
        ("log(y) ~ x", "left side"),
        ("y ~ I(print= =1)", "cannot have '='"),
        ("y ~ log(x, grade)", "one argument"),
        ("y ~ C(arm, levels=['a', 'b'])", "cannot set levels"),
        ("y ~ y", "both sides"),
        ("y ~ C(x > 3)", "takes a column's name"),
        ("y ~ C()", "takes a column's name"),
        ("y ~ log(arm)", r"log\(arm\)"),
        ("y ~ log(grade - 1)", r"'grade'.*log\(grade - 1\) infinite.*rows 10, 11"),
    ],
)
def test_bad_formulas_name_the_cause(data, formula, message):
    with pytest.raises(ValueError, match=message):
        learn(formula, data)


def test_a_column_named_intercept_is_refused(data):
    with pytest.raises(ValueError, match="Rename the column"):
        learn("~ Intercept", data.assign(Intercept=data.x))


def test_an_unseen_level_is_named(data):
    design, _ = learn("~ C(grade)", data)
    with pytest.raises(ValueError, match=r"'grade'.*unseen levels \(4\)"):
        design.matrix(Table(pd.DataFrame({"grade": [1, 4]}), design.columns))


def test_a_category_with_one_level_is_refused(data):
    with pytest.raises(ValueError, match="one level 'a'"):
        learn("~ arm", data.assign(arm="a"))


def test_formula_text_in_a_saved_state_is_checked_again(data):
    state = learn("~ x", data)[0].state() | {"formula": "~ print(x)"}
    with pytest.raises(ValueError, match="unknown function 'print'"):
        Design(**state).matrix(Table(data, ["x"]))


@pytest.mark.parametrize("knots", ["(2000000, 3000000)", "[2000000, 3000000]"])
def test_knots_are_not_taken_for_a_number_of_terms(data, knots):
    data = pd.concat([data] * 100, ignore_index=True).assign(x=lambda rows: rows["x"] * 1e6)
    assert len(Design.learn(Formula(f"y ~ bs(x, knots={knots})"), Table(data, ["x"])).terms) == 6


TIED = pd.DataFrame({"x": [0, 0, 0, 0, 0, 1, 2, 2, 5, 9, 14, 30]})


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("ns(x, 3)", [[1.031475, -2.163232, 1.131757], [-0.06700935, 0.6794858, -0.3449242]]),
        ("ns(-x, 3)", [[0.8015142, 0.1686505, -0.1499115], [-3.780822, 2.027397, 2.753425]]),
        (
            "bs(x, 5)",
            [[-824, 96.8, -0.8, 0, 0], [0, 0.7324478, 0.2473982, 0.02010317, 5.080526e-05]],
        ),
    ],
)
def test_splines_are_rs_when_ties_put_a_knot_on_a_bound(term, expected):
    """R 4.5's predict(spline, c(-3, 4)): one point lies beyond a bound."""
    at = pd.DataFrame({"x": np.array([-3, 4]) * (-1 if "-" in term else 1)})
    found = learn(f"0 + {term}", TIED)[0].matrix(Table(at, ["x"]))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-9)


def test_a_spline_whose_knots_would_all_lie_on_a_bound_is_refused():
    with pytest.raises(ValueError, match="So many values are 0"):
        learn("ns(x, 2)", TIED[:8])


def test_a_design_of_format_1_keeps_its_knots_and_coding(data):
    """Its ns was today's cr, its yes/no columns were numbers, and its cc had no period."""
    data = data.assign(x=data.x.round())
    terms = "0 + male + cr(x, 3) + cc(grade, df=2, lower_bound=1, upper_bound=3)"
    table = Table(data, Formula(terms).columns)
    design = Design.learn(terms, table, logical_categories=False)
    saved = {k: v for k, v in design.state().items() if k in list(design.state())[:6]}
    text = json.dumps(saved).replace("cr(", "ns(").replace(", lower_bound=1, upper_bound=3", "")
    old = Design(**json.loads(text))
    np.testing.assert_array_equal(
        old.matrix(Table(data[:2], old.columns)), design.matrix(table)[:2]
    )


@pytest.mark.parametrize(
    "values",
    [
        lambda truth: truth,
        lambda truth: truth.astype("boolean"),
        lambda truth: truth.astype(object),
        lambda truth: truth.map({True: "Yes", False: " no"}),
        lambda truth: truth.map({True: "Yes", False: "no"}).astype("category"),
        lambda truth: truth.astype(int).astype("category"),
    ],
)
@pytest.mark.parametrize("terms", ["{}", "0 + {}", "x:{}", "{0} + {0}:x", "x * {}", "0 + arm:{}"])
def test_yes_no_columns_and_conditions_are_coded_as_categories(data, values, terms):
    expected = learn(terms.format("word"), data.assign(word=np.where(data.male, "b", "a")))[1]
    design, matrix = learn(terms.format("male"), data.assign(male=values(data.male)))
    np.testing.assert_array_equal(matrix, expected)
    as_numbers = Table(data.astype({"male": int}), design.columns)
    np.testing.assert_array_equal(design.matrix(as_numbers), expected)
    np.testing.assert_array_equal(learn(terms.format("I(male > 0)"), data)[1], expected)


def test_yes_no_terms_are_named_by_level_only_where_that_is_needed(data):
    data["smokes"] = pd.Categorical(np.where(data.x > 3, "yes", "no"), ["yes", "no"])
    design, matrix = learn("male + smokes + male:x + I(2 * (smokes == 'yes'))", data)
    assert design.terms[1:3] == ["male", "smokes[T.no]"]
    assert design.terms[4:] == ["male[False]:x", "male[True]:x"]
    np.testing.assert_array_equal(matrix[:, 2:4], np.c_[data.x <= 3, 2 * (data.x > 3)])


MONTHS = pd.DataFrame({"month": np.tile(np.arange(1, 13), 3)})


@pytest.mark.parametrize("arguments", ["month, 4", "month, 4, lower_bound=1", "month / 12, 4"])
def test_a_cyclic_spline_of_whole_steps_needs_its_period(arguments):
    with pytest.raises(ValueError, match="needs the period"):
        learn(f"cc({arguments})", MONTHS)


def test_a_stated_period_keeps_january_and_december_apart():
    design, matrix = learn("cc(month, df=4, lower_bound=0, upper_bound=12)", MONTHS)
    assert abs(matrix[0] - matrix[11]).max() > 0.1
    np.testing.assert_allclose(design.matrix(Table(MONTHS + 12, ["month"])), matrix, atol=1e-12)
