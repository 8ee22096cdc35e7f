"""What a notebook shows: summaries, whole tables, and charts among pyplot's."""

import inspect
import pickle

import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.support import BUNDLED, GERMAN

FIT = oddsmith.fit(BUNDLED / "heart_disease.csv", "disease", features=["age", "max_heart_rate", "chest_pain"])
FIT.validate(folds=3, repeats=1)
ROW = {"age": 50, "max_heart_rate": 150, "chest_pain": "asymptomatic"}


@pytest.fixture(autouse=True)
def tidy():
    plt.close("all")
    yield
    plt.close("all")
    oddsmith.set_output("polars")


def test_a_bare_fit_shows_its_summary():
    assert FIT._repr_html_() == FIT.summary()._repr_html_()
    # IPython takes its text from the first class that has either method.
    first = next(owner for owner in type(FIT).__mro__ if {"__repr__", "_repr_pretty_"} & vars(owner).keys())
    assert "_repr_pretty_" in vars(first)


def test_tables_show_every_row_and_column_and_leave_polars_as_it_was():
    table, settings = oddsmith.fit(GERMAN, "creditability", event="bad").coefficients(), pl.Config.state()
    for whole in (
        table,
        table.select("term", "level", "p_value").sort("p_value"),
        pickle.loads(pickle.dumps(table)),
    ):
        for shown in (str(whole), repr(whole), whole._repr_html_()):
            assert "p_value" in shown and "…" not in shown and "&hellip;" not in shown
            assert all(term in shown for term in table["term"])
    assert all(name in str(FIT.validation.metrics) for name in FIT.validation.metrics["metric"])
    assert pl.Config.state() == settings


def test_a_table_in_a_notebook_has_bare_text_and_keeps_it_text():
    levels = ["<b>a</b>", "$5 to $9"]
    rows = {"y": [0, 1, 1, 0, 1, 0, 0, 0], "<x>": [level for level in levels for _ in range(4)]}
    shown = oddsmith.fit(rows, "y", reference={"<x>": levels[0]}).coefficients()._repr_html_()
    assert "null" not in shown and "&quot;" not in shown and "<x>" not in shown
    assert ">&lt;x&gt;<" in shown and "<span>$</span>5 to <span>$</span>9" in shown
    assert ">0.333333<" in shown  # The odds ratio of 1 in 4 against 2 in 4.
    long = FIT.influence()._repr_html_()
    assert long.count("<tr>") == 12 and "303 × 9" in long


def test_a_pandas_habit_on_a_table_is_told_the_way_to_pandas():
    with pytest.raises(AttributeError, match="to_pandas"):
        FIT.coefficients().sort_values("p_value")


def test_a_result_with_many_tables_shows_their_outlines():
    shown = repr(FIT.diagnostics())
    assert len(shown.splitlines()) == 10 and "vif=<3 × 5: term, df," in shown
    assert "df=8," in repr(FIT.hosmer_lemeshow())


def test_tables_are_pandas_once_that_is_asked_for():
    expected = FIT.coefficients().to_pandas()
    oddsmith.set_output("pandas")
    pd.testing.assert_frame_equal(FIT.coefficients(), expected)
    result = FIT.validation
    tables = [
        FIT.predict(ROW),
        FIT.odds_ratios(),
        result.metrics,
        result.curves.groups,
        result.to_dict()["metrics"],
        oddsmith.read(GERMAN),
    ]
    assert {type(table) for table in [*tables, FIT.diagnostics().vif, result.compare(result)]} == {
        pd.DataFrame
    }
    assert "chest_pain" in str(FIT.summary(tables={"Tests": FIT.term_tests()}))


def test_an_estimators_summary_is_shown_as_any_other_table():
    X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    model = oddsmith.LogisticRegression(None).fit(X, y)
    assert "p_value" in str(model.summary(X, y)) and "…" not in str(model.summary(X, y))
    oddsmith.set_output("pandas")
    assert isinstance(model.summary(X, y), pd.DataFrame)


def test_pyplot_shows_a_chart_but_none_of_a_report(tmp_path):
    FIT.report(tmp_path / "report.html")
    assert plt.get_fignums() == []
    assert FIT.plot.roc() is plt.gcf()


def test_every_chart_takes_axes():
    charts = [getattr(FIT.plot, name) for name in dir(FIT.plot) if not name.startswith("_")]
    assert [chart.__name__ for chart in charts if "ax" not in inspect.signature(chart).parameters] == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("roc", ()),
        ("confusion", ()),
        ("forest", ()),
        ("waterfall", (ROW,)),
        ("effects", ("age",)),
        ("boundary", ()),
    ],
)
def test_a_chart_keeps_to_the_axes_that_it_is_given(name, arguments):
    figure, (left, right) = plt.subplots(1, 2, figsize=(14, 4))
    assert getattr(FIT.plot, name)(*arguments, ax=right) is figure
    assert figure.axes == [left, right] and right.has_data() and not left.has_data()
    assert not (figure.texts or figure.artists) and plt.get_fignums() == [figure.number]
    assert right.get_tightbbox().x0 > left.bbox.x1


def test_several_panels_need_as_many_axes():
    _, panels = plt.subplots(1, 2)
    with pytest.raises(OddsmithError, match="more panels than the 1"):
        FIT.plot.effects(ax=panels[0])
    FIT.plot.effects(ax=panels)
    assert {axes.get_title("left") or axes.get_title() for axes in panels} == {"age", "max_heart_rate"}


def test_the_confusion_chart_has_actual_classes_in_rows():
    data = oddsmith.read(BUNDLED / "heart_disease.csv")
    crossed = pd.crosstab(data["disease"].to_numpy(), FIT.predict(data)["decision"].to_numpy())
    (axes,) = FIT.plot.confusion(FIT.evaluate(data)).axes
    cells = {text.get_position(): int(text.get_text().split()[0]) for text in axes.texts}
    assert cells == {
        (decided, actual): crossed.loc[actual, decided] for actual in (0, 1) for decided in (0, 1)
    }


def test_objects_at_the_prompt_say_what_they_are():
    assert repr(FIT) == "<Fit of 'disease': 6 coefficients, 303 rows>"
    assert "roc" in repr(FIT.plot)
    data = BUNDLED / "heart_disease.csv"
    for result in (FIT.monitor(data), FIT.explain_rows(data, [1])):
        assert "max_heart_rate" in result._repr_html_()
