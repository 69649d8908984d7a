"""Formulas and tables, against design matrices built by hand or by formulaic on a clean table."""

import datetime
import pickle
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from formulaic.transforms import stateful_transform

import ppl_bayes as pb

N = 24
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(1, 9, N),
        "z": RNG.normal(size=N),
        "k": np.tile([3, 1, 2], 8),
        "g": np.tile(list("bbacca"), 4),
        "late": np.tile([True, False, False, False], 6),
        "wet": np.tile([True, True, False], 8),
        "y": RNG.uniform(1, 9, N),
    }
)
X, Z, K, G, LATE, WET, Y = (TABLE[name].to_numpy() for name in TABLE)
LINE = pd.DataFrame({"x": np.arange(20.0), "y": 2 * np.arange(20.0)})
SIZES = ["small", "medium", "large"]


def prior(terms):
    return pb.NormalGamma(np.zeros(terms), 1e3, 1, 1)


def model(formula, terms=2):
    return pb.RegressionModel(formula, prior(terms))


def means(fit):
    return np.array([fit.posterior(term).mean() for term in fit.model.terms])


def assert_fits(fit, *columns, y=Y):
    """Compare with the ridge solution on an intercept and these columns."""
    x = np.column_stack([np.ones(len(y)), *columns])
    rows = np.vstack([x, np.eye(x.shape[1]) / 1e3])
    size = np.linalg.norm(rows, axis=0)
    right = np.linalg.lstsq(rows / size, np.append(y, np.zeros(x.shape[1])))[0]
    np.testing.assert_allclose(means(fit) * size, right, rtol=1e-6, atol=1e-8)


def refused(match):
    return pytest.raises((TypeError, ValueError), match=match)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ x * g",
        "y ~ 0 + g + x:late",
        "y ~ (x + z + g)**2",
        "y ~ g / x + 2:z",
        "y ~ C(k) + C(late)",
        "y ~ C(k // 2) + C(x > 5)",
        "y ~ C(k.astype(str))",
        "y ~ C(g, contr.treatment('b')) + C(k, Sum)",
        "y ~ C(g, levels=['c', 'a', 'b', 'unseen']) + C(k, contr.poly)",
        "y ~ hashed(k, 4)",
        "y ~ C(g, contr.poly, levels=list(g.unique()))",
        "y ~ poly(x, 3) + scale(z):g",
        "y ~ bs(x, df=5) + standardize(k)",
        "y ~ bs(x, df=4, include_intercept=True)",
        "y ~ cr(x, df=3) + cc(z, df=3) - 1",
        "y ~ I(~late) + I(late & wet) + I(late | (x > 5)) + {late ^ wet}",
        "y ~ I(g == 'a') + I(g.isin(['b'])) + g.str.upper():x",
        "y ~ np.where(late, x, 0) + I(k & 1) + abs(z) + x.clip(2, 7)",
        "y ~ Q('late') + C(Q('k'))",
        "y ~ .",
        "y ~ . - g - 1",
        "log(y) ~ . + x:z",
        "scale(y) ~ center(np.log(x))",
    ],
)
def test_a_formula_means_what_it_does_to_formulaic_whole_and_in_pieces(formula):
    y, x = formulaic.model_matrix(formula, TABLE, context={})
    terms, y, x = tuple(x.columns), np.asarray(y, float)[:, 0], np.asarray(x, float)
    right = np.linalg.solve(x.T @ x + np.eye(len(terms)) / 9, x.T @ y)
    planned = pb.RegressionModel(formula, pb.NormalGamma(np.zeros(len(terms)), 3, 1, 1)).at(TABLE)
    fit = planned.fit(TABLE[:1]).update(TABLE[1:3].to_dict("list")).update(TABLE[:2:-1])
    fit = pickle.loads(pickle.dumps(fit))
    assert fit.model.terms == terms
    np.testing.assert_allclose(means(fit), right, atol=1e-9)
    assert fit.predictive(at=TABLE[5:6]).mean().item() == pytest.approx(x[5] @ right)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(late + wet)", 1 * LATE + WET),
        ("I(late - wet)", 1 * LATE - WET),
        ("I(-late + (x > 5))", (X > 5) - 1 * LATE),
        ("I((x * 1e3).astype('int32')**3 / 1e9)", np.floor(X * 1e3) ** 3 / 1e9),
        ("I((k & 1) == 1)", K != 2),
        ("exp10(z)", 10**Z),
        ("I(k**-1)", 1 / K),
        ("np.reciprocal(k)", 1 / K),
        ("I((k * 1000)**7 / 1e21)", K**7),
        ("I(np.power(k * 1000, 7) * ~late / 1e21)", K**7 * ~LATE),
        ("I((k & 1) * (k * 1000)**7 / 1e21)", (K & 1) * K**7),
        ("center((k * 1000)**7 / 1e21)", K**7 - np.mean(K**7)),
        ("I(k.astype(str) == '1')", K == 1),
        ("I(np.array([0, 5, 1, 7])[k])", np.array([0, 5, 1, 7])[K]),
        ("I(center(x) * center(x))", (X - X.mean()) ** 2),
        ("I(Q('x') * Q('x'))", X**2),
        ("x.apply(lambda x: np.sqrt(x))", np.sqrt(X)),
        ("I([v**2 for v in x])", X**2),
        ("np.where(x > 5, 'yes', 'no')", X > 5),
    ],
)
def test_expressions_have_their_arithmetic_meaning(term, column):
    assert_fits(model(f"y ~ {term}").at(TABLE).fit(TABLE[:5]).update(TABLE[5:]), column)


def test_integers_do_not_overflow_in_a_later_table_or_an_interaction():
    fit = model("y ~ I(k**5) + k:j", 3).fit(TABLE.assign(j=K))
    large = {"k": np.array([30_000], np.int16), "j": [10**18]}
    right = means(fit) @ [1, 3e4**5, 3e22]
    assert fit.predictive(at=large).mean()[0] == pytest.approx(right)
    assert_fits(model("y ~ C(k)", 3).fit(TABLE.assign(k=K + 2**60)), K == 2, K == 3)


def test_awkward_names():
    table = pd.DataFrame({"a b": X, "a_b": Z, "a-b": K, "C": G, "scale": LATE, 7: WET, "the y": Y})
    formula = "`the y` ~ center(`a b`) + center(a_b) + center(`a-b`) + C(C) + scale + Q('7')"
    fit = model(formula, 8).at(table).fit(table[:9]).update(table[9:])
    assert_fits(fit, *(v - v.mean() for v in (X, Z, K)), G == "b", G == "c", LATE, WET)


@pytest.mark.parametrize("response", ["center(y)", "Q('y')", "I(y.abs())", "`y`"])
def test_a_dot_leaves_out_the_response_and_the_groups(response):
    fit = model(f"{response} ~ .").fit(TABLE[["y", "x", "g"]], by="g")
    assert fit.model.terms == ("Intercept", "x")


class TestResponse:
    def test_its_transform_is_kept(self):
        for start in (model("center(y) ~ x"), model("center(y) ~ x").at(LINE[["x"]])):
            assert_fits(start.fit(LINE[:10]).update(LINE[10:]), LINE.x, y=LINE.y - 9)
        assert_fits(start.fit().update(LINE[:10]).update(LINE[10:]), LINE.x, y=LINE.y - 9)

    def test_a_plan_does_not_need_it(self):
        for unknown in (np.nan, 0.0, "?"):
            planned = model("np.log(y) ~ x").at(TABLE.assign(y=unknown))
            assert_fits(planned.fit(TABLE), X, y=np.log(Y))

    @pytest.mark.parametrize("response", ["C(k)", "g", "coded", "poly(y, 2)", "I(y - y.mean())"])
    def test_it_is_one_number_for_each_row(self, response):
        with refused("number|other rows"):
            model(f"{response} ~ x").fit(TABLE.assign(coded=pd.Categorical(Y)))

    def test_a_boolean_counts_as_one(self):
        assert_fits(model("late ~ x").fit(TABLE), X, y=LATE)


class TestOtherRows:
    @pytest.mark.parametrize(
        "term",
        [
            "I(x - x.mean())",
            "I(k - np.min(k))",
            "I(x / x.max())",
            "I(x / len(x))",
            "I(x > x.median())",
            "x.clip(upper=x.quantile(0.99))",
            "x.clip(lower=x.quantile(0.01))",
            "x.rank()",
            "np.cumsum(x)",
            "x.cummax()",
            "lag(x)",
            "I(x.diff().fillna(0))",
            "I(x.rolling(3, min_periods=1).mean())",
            "np.sort(x)",
            "np.arange(len(x))",
            "I(x.groupby(g).transform('mean'))",
            "g.duplicated()",
            "I(pd.factorize(g)[0])",
            "pd.qcut(x, 2, labels=['low', 'high'])",
            "C(pd.cut(x, 2))",
            "center(x.rank())",
            "z:I(x - x.mean())",
            "I(x * Z)",
            "I(x + RNG.normal(size=len(x)))",
            "zscore(x)",
            "x.mean()",
        ],
    )
    def test_a_term_that_reads_them_is_refused(self, term):
        def zscore(v):
            return (v - v.mean()) / v.std()

        with refused("that row alone"):
            model(f"y ~ {term}").fit(TABLE)

    def test_also_when_the_first_table_cannot_show_it(self):
        fit = model("y ~ I(x - x.mean())").fit(TABLE[:1])
        with refused("other rows"):
            fit.update(TABLE[1:2])
        with refused("other rows"):
            fit.predictive(at={"x": [15.0]})


class TestCallingScope:
    def test_functions_and_variables_are_kept_as_they_were(self):
        def hinge(v, at):
            v -= at  # in place, on a copy
            return np.maximum(v, 0)

        knots, x, scale, table = [4.0], "not the column", 2, TABLE.copy()  # noqa: F841
        made = pb.RegressionModel("y ~ hinge(x, knots[0]) + scale(x * scale)", prior(3))
        knots[0] = 0.0
        for each in (made, made.at(table)):
            fit = pickle.loads(pickle.dumps(each)).fit(table)
            assert_fits(fit, np.maximum(X - 4, 0), (X - X.mean()) / X.std(ddof=1))
        pd.testing.assert_frame_equal(table, TABLE)

    def test_a_loop_over_a_variable(self):
        made = [pb.RegressionModel("y ~ I(x**power)", prior(2)) for power in (2, 3)]
        assert_fits(made[0].fit(TABLE), X**2)

    def test_a_later_column_does_not_replace_a_variable(self):
        power = 2  # noqa: F841
        fit = model("y ~ I(x**power)").fit(TABLE[:9]).update(TABLE[9:].assign(power=5))
        assert_fits(fit, X**2)

    def test_a_function_whose_meaning_changes_is_refused(self):
        def above(v):
            return v > limit

        limit = 4
        fit = model("y ~ above(x)").fit(TABLE)
        limit = 6
        with refused("outside the table"):
            fit.predictive(at={"x": [5.0]})

    def test_a_variable_does_not_stand_in_for_a_column(self):
        for term in ("Z", "np.abs(Z)", "I(x * typo)"):
            with refused("column called '(Z|typo)'"):
                model(f"y ~ {term}").fit(TABLE)

    def test_a_transform_of_ones_own_keeps_its_state(self):
        @stateful_transform
        def from_least(v, _state=None):
            return v - _state.setdefault("least", v.min())

        fit = model("y ~ from_least(x)").fit(TABLE[:4])
        assert_fits(pickle.loads(pickle.dumps(fit)).update(TABLE[4:]), X - X[:4].min())

    def test_another_process_can_use_the_fit(self):
        def twice(v):
            return 2 * v

        fit = model("y ~ twice(x)").fit(LINE)
        code = "import pickle, sys; fit = pickle.load(sys.stdin.buffer);"
        code += "print(fit.predictive(at={'x': [30]}).mean()[0])"
        done = subprocess.run(
            [sys.executable, "-c", code], input=pickle.dumps(fit), capture_output=True, check=True
        )
        assert float(done.stdout) == pytest.approx(60, rel=1e-4)


def _arrow(table):
    return pytest.importorskip("pyarrow").Table.from_pandas(table)


STORES = {
    "pandas": lambda t: t.set_axis(["same"] * len(t)),
    "objects": lambda t: t.astype(object),
    "nullable": lambda t: t.convert_dtypes(),
    "categories": lambda t: t.astype({"g": "category"}),
    "arrow dtypes": lambda t: _arrow(t).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": _arrow,
    "polars": lambda t: pl.DataFrame(STORES["lists"](t)),
    "polars columns": lambda t: pl.DataFrame(STORES["lists"](t)).to_dict(),
    "lists": lambda t: t.astype(object).where(t.notna(), None).to_dict("list"),
    "arrays": lambda t: {name: t[name].to_numpy() for name in t},
    "series": lambda t: {name: t[name].sample(frac=1, random_state=i) for i, name in enumerate(t)},
    "xarray": lambda t: xr.Dataset({name: ("row", t[name].to_numpy()) for name in t}),
}


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
class TestStores:
    FORMULA = "y ~ center(x) + C(k) + g + I(~late) + wet"

    def test_first_and_later(self, store):
        columns = K == 2, K == 3, G == "b", G == "c", ~LATE, WET
        for first, later in ((store(TABLE[:12]), TABLE[12:]), (TABLE[:12], store(TABLE[12:]))):
            fit = model(self.FORMULA, 8).fit(first).update(later)
            assert fit.model.terms[2:6] == ("C(k)[T.2]", "C(k)[T.3]", "g[T.b]", "g[T.c]")
            assert_fits(fit, X - X[:12].mean(), *columns)

    def test_dropped_rows_teach_nothing(self, store):
        odd = TABLE[:5].assign(x=100.0, k=9).astype(object)
        for row, name in enumerate(["x", "k", "g", "late", "y"]):
            odd.loc[row, name] = None
        gaps = store(pd.concat([odd, TABLE], ignore_index=True).infer_objects())
        fit, whole = model(self.FORMULA, 8).fit(gaps, missing="drop"), model(self.FORMULA, 8)
        assert fit.model.terms == whole.at(TABLE).terms
        np.testing.assert_allclose(means(fit), means(whole.fit(TABLE)))
        with refused("missing"):
            whole.fit(gaps)

    def test_groups(self, store):
        fit = model("y ~ x").fit(store(TABLE), by="g")
        alone = model("y ~ x").fit(TABLE[G == "c"])
        assert fit.log_marginal.values[-1] == pytest.approx(alone.log_marginal)


class TestCategories:
    @pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "mapping"])
    def test_their_order_is_kept(self, kind):
        size = pd.Categorical.from_codes(K - 1, SIZES, ordered=True)
        table = pd.DataFrame({"size": size, "y": Y})
        table = {
            "pandas": lambda: table,
            "polars": lambda: pl.DataFrame(
                {"size": pl.Series(list(size), dtype=pl.Enum(SIZES)), "y": Y}
            ),
            "arrow": lambda: STORES["arrow dtypes"](table),
            "mapping": lambda: {"size": size, "y": Y},
        }[kind]()
        fit = model("y ~ size", 3).fit(table)
        assert fit.model.terms == ("Intercept", "size[T.medium]", "size[T.large]")
        above = model("y ~ I(size > 'small')").fit(table)
        for later in (SIZES, pd.Categorical(SIZES, SIZES[::-1])):
            found = above.predictive(at={"size": later}).mean()
            assert found == pytest.approx([Y[K == 1].mean(), *[Y[K > 1].mean()] * 2], rel=1e-4)

    @pytest.mark.parametrize(
        "later", [[1, 2, 3], [1.0, 2.0, 3.0], pd.Categorical([1, 2, 3], [3, 2, 1])]
    )
    def test_integer_categories_in_a_later_table(self, later):
        groups = pd.DataFrame({"k": [1, 2, 3] * 10, "y": [10.0, 50, 20] * 10})
        fit = model("y ~ k", 3).fit(groups.astype({"k": "category"}))
        assert fit.predictive(at={"k": later}).mean() == pytest.approx([10, 50, 20], rel=1e-3)
        assert fit.update(groups).posterior("k[T.2]").mean() == pytest.approx(40, rel=1e-3)

    def test_numbers_and_booleans_stay_so_in_a_later_table(self):
        later = TABLE[9:].astype({"k": "category", "late": int})
        assert_fits(model("y ~ k + I(~late)", 3).fit(TABLE[:9]).update(later), K, ~LATE)

    @pytest.mark.parametrize(
        ("term", "row", "shown"),
        [
            ("C(`site name`)", {"site name": "elsewhere"}, "elsewhere"),
            ("C(Q('g'), Sum)", {"g": "d"}, "'d'"),
            ("g.str.upper()", {"g": "d"}, "'D'"),
            ("x:g - 1", {"x": 1, "g": "d"}, "'d'"),
            ("g", {"g": 1}, "'g'.* 1"),
            ("C(k)", {"k": 2.5}, "2.5"),
            ("C(k)", {"k": "2"}, "'2'"),
            ("C(x // 3)", {"x": 30}, "10"),
            ("pd.cut(x, [0, 3, 6, 9])", {"x": 30}, "nan"),
            ("k.map({1: 'a', 2: 'b', 3: 'c'})", {"k": 4}, "nan"),
        ],
    )
    def test_a_new_one_is_refused(self, term, row, shown):
        fit = model(f"y ~ {term}", 3).fit(TABLE.assign(**{"site name": G}))
        with refused(shown):
            fit.predictive(at=row)

    @pytest.mark.filterwarnings("ignore:Constructing a Categorical")
    @pytest.mark.parametrize("term", ["C(g, levels=['a', 'b'])", "pd.cut(x, [0, 3, 6])"])
    def test_so_is_one_outside_the_stated_levels(self, term):
        with refused("must be one of"):
            model(f"y ~ {term}").fit(TABLE)

    def test_a_row_with_no_group_teaches_nothing(self):
        table = TABLE.assign(g=[None, *G[1:]], k=[9, *K[1:]])
        assert len(model("y ~ C(k)", 3).fit(table, by="g", missing="drop").model.terms) == 3


class TestSpoiledNumbers:
    @pytest.mark.parametrize("spelt", [str, float])
    @pytest.mark.parametrize(
        "formula",
        ["y ~ x", "y ~ .", "y ~ Q('x')", "y ~ log(x)", "y ~ I(2 * x)", "x ~ y", "center(x) ~ y"],
    )
    def test_the_cell_is_named(self, formula, spelt):
        cells = [*map(spelt, range(1, 8)), "#N/A", *map(spelt, range(9, 21))]
        spoiled, sound = LINE.assign(x=cells), LINE + 1
        for table in (spoiled, spoiled.to_dict("list")):
            for fit in (model(formula).fit, model(formula).fit(sound).update):
                with refused("'x' must hold numbers, but '#N/A' is in row 7 and is text"):
                    fit(table)

    @pytest.mark.parametrize("form", ["{},5", "${}", "{}%", "1,{}00", "{}.5", "2024-01-{}"])
    def test_numbers_written_as_text(self, form):
        with refused("'x' must hold numbers"):
            model("y ~ x").fit(LINE.assign(x=[form.format(i) for i in range(20)]))

    def test_text_in_a_dropped_row_spoils_nothing(self):
        table = {"k": ["metres", *map(str, K)], "y": [None, *Y]}
        assert_fits(model("y ~ k").fit(table, missing="drop"), K)

    def test_labels_that_look_like_numbers(self):
        assert_fits(model("y ~ k", 3).fit(TABLE.astype({"k": str})), K == 2, K == 3)
        table = TABLE.assign(k=np.array(["", "1", "2", "3+"])[K])
        assert_fits(model("y ~ C(k)", 3).fit(table), K == 2, K == 3)
        mixed = model("y ~ C(k)", 3).fit(TABLE.assign(k=[1, 2, "3+"] * 8))
        assert mixed.predictive(at={"k": [2]}).mean()[0] == pytest.approx(Y[1::3].mean(), rel=1e-4)
        with refused(r"'3\+'.*C\(\)"):
            model("y ~ k", 3).fit(table)


class TestDates:
    DAYS = pd.date_range("2024-01-20", periods=N)

    @pytest.mark.parametrize("days", [DAYS, list(DAYS.date), pl.Series(list(DAYS.date))])
    def test_they_need_a_unit(self, days):
        start = datetime.datetime(2024, 1, 20)  # noqa: F841
        fit = model("y ~ I((day - start).dt.days) + C(day.dt.month)", 3).fit({"day": days, "y": Y})
        assert_fits(fit, np.arange(N), self.DAYS.month == 2)
        for term in ("day", "I(day - start)"):
            with refused("must hold numbers.*dt.days"):
                model(f"y ~ {term}").fit({"day": days, "y": Y})
        with refused("'day'"):
            fit.predictive(at={"day": [3]})

    def test_the_time_zone_is_the_first_tables(self):
        times = pd.date_range("2024-01-20", periods=N, freq="h", tz="Asia/Tokyo")
        instants = list(times[:9].tz_convert(datetime.UTC).to_pydatetime())
        first = pl.Series(instants).dt.convert_time_zone("Asia/Tokyo")
        fit = model("y ~ I(t.dt.hour)").fit({"t": first, "y": Y[:9]})
        assert_fits(fit.update({"t": times[9:].tz_convert("UTC"), "y": Y[9:]}), np.arange(N))


def test_series_are_matched_by_index():
    assert_fits(model("y ~ x").fit({"x": TABLE.x, "y": TABLE.y[::-1]}), X)
    fit = model("y ~ x").fit({"x": TABLE.x[::-1], "y": TABLE.y}, by=TABLE.g.sort_values())
    np.testing.assert_allclose(fit.log_marginal, model("y ~ x").fit(TABLE, by="g").log_marginal)


def test_one_value_stands_for_every_row_and_no_rows_change_nothing():
    fit = model("y ~ center(x) + g", 4).fit(TABLE)
    found = fit.predictive(at={"x": [1, 2], "g": "b"}).mean()
    assert found == pytest.approx(fit.predictive(at={"x": [1, 2], "g": ["b", "b"]}).mean())
    for nothing in (TABLE[:0], {"x": [], "g": [], "y": []}, []):
        assert fit.update(nothing).log_marginal == pytest.approx(fit.log_marginal)
    assert_fits(model("y ~ log(x)").fit(TABLE[:0]).update(TABLE), np.log(X))


@pytest.mark.parametrize(
    ("formula", "table", "shown"),
    [
        ("y - z ~ x", TABLE, r"inside I\(\)"),
        ("y**2 ~ x", TABLE, r"inside I\(\)"),
        ("y ~ x^2", TABLE, r"I\(x\*\*2\)"),
        ("y ~ x | g", TABLE, "by="),
        ("y ~ x + (1 | g)", TABLE, "valid"),
        ("y ~ I(x +)", TABLE, "valid"),
        ("y ~ I(k ^ 2)", TABLE, r"k\*\*2"),
        ("y ~ I(x > 2 & late)", TABLE, "brackets"),
        ("y ~ g", TABLE.assign(g=["b ", *G[1:]]), "'b ', 'b'"),
        ("y ~ x + g", TABLE.assign(g=None), "complete row"),
        ("y ~ I(~k)", TABLE, "booleans"),
        ("y ~ I(late and wet)", TABLE, "late and wet"),
        ("y ~ nowhere(x)", TABLE, "nowhere"),
        ("y ~ Intercept", TABLE.assign(Intercept=X), "Intercept"),
        ("y ~ x", TABLE.assign(x=X * 1j), "numbers"),
        ("y ~ x", TABLE[["x", "x", "y"]], "has 2"),
        ("y ~ x", pl.DataFrame({"x": X, "y": Y}).lazy(), "lazy"),
        ("y ~ x", {"x": TABLE.x, "y": TABLE.y[1:]}, "one value for each"),
        ("y ~ x", {"x": [1.0], "y": Y}, "one value for each"),
        ("y ~ x", {"x": TABLE.x, "y": TABLE.y.set_axis(range(1, N + 1))}, "index"),
        ("y ~ x:z", {"x": TABLE.x, "y": TABLE.y[::-1], "z": Z}, "'z' has none"),
        ("log(y) ~ x", LINE, r"log\(y\) must be finite, but -inf is in row 0"),
    ],
)
def test_what_cannot_be_read_is_refused(formula, table, shown):
    with refused(shown):
        model(formula).fit(table)
