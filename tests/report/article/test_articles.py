import json
import re

import docx
import polars as pl
import pytest
from docx.oxml.ns import qn
from PIL import Image
from scipy.stats import ttest_ind

import oddsmith
from oddsmith import Paper
from oddsmith.api.articles import Article
from oddsmith.report.typesetting import Typesetter, p_text
from tests.studies.samples import SURVEY, R, pima
from tests.support import BUNDLED, command, r_data

FULL = ["glu", "bmi", "age", "parity"]


def word_text(path):
    body = docx.Document(path).element.body
    return "\n".join(
        "".join(text.text or "" for text in paragraph.iter(qn("w:t"))) for paragraph in body.iter(qn("w:p"))
    )


def text_of(fit, paper, language="en"):
    """Without drawing anything."""
    manuscript = Article.of(fit, paper, language).manuscript
    cells = (
        cell
        for table in manuscript.tables
        for column in table.columns
        for cell in (column.heading, *column.values)
    )
    notes = [
        *(table.note for table in manuscript.tables),
        *(chart.caption for chart in manuscript.figures.values()),
    ]
    return "\n".join([*manuscript.methods, *manuscript.results, *cells, *notes, *manuscript.notes])


@pytest.fixture(scope="module")
def fit():
    return oddsmith.fit(pima(), "y", features=FULL)


@pytest.fixture(scope="module")
def risk_paper(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "bmi.docx"
    sets = [[], ["age"], ["glu", "age", "parity"]]
    fit.report(
        path, style=Paper(exposure="bmi", sets=sets, per={"bmi": 5}, reference_value=25, subgroups="parity")
    )
    return path


def test_a_risk_factor_paper_has_rs_numbers_and_no_measure_of_prediction(risk_paper):
    text = word_text(risk_paper)
    for ratio in (*R["adjusted"], R["trend"]["top"]):
        assert "{:.2f} ({:.2f}–{:.2f})".format(*ratio) in text
    assert f"P for non-linearity = {R['dose_response']['p'][1]:.3f}" in text
    assert f"P for interaction = {R['subgroups']['p_parity']:.3f}" in text
    assert "<0.001" in text and not re.search(r"\de-\d|0\.000\b", text)
    assert not re.search(r"(?i)accuracy|threshold|gini|\bKS\b|\bAUC\b|imput|bootstrap", text)


def test_tables_have_three_lines_and_are_cited_in_order(risk_paper):
    tables = docx.Document(risk_paper).tables
    for table in tables:
        rules = table._tbl.tblPr.find(qn("w:tblBorders"))
        assert [rule.tag for rule in rules] == [qn("w:top"), qn("w:bottom")]
        ruled = [row for row in table._tbl.tr_lst if row.xpath(".//w:tcBorders")]
        assert ruled and all(row.xpath("w:trPr/w:tblHeader") for row in ruled)
    cited = re.findall(r"Table (\d)", word_text(risk_paper).partition("\nTables\n")[0])
    assert list(dict.fromkeys(cited)) == [str(number) for number in range(1, len(tables) + 1)]


def test_each_figure_is_a_file_at_300_dpi_and_as_vectors(risk_paper):
    folder = risk_paper.with_name("bmi-figures")
    stems = ["figure-1-dose-response", "figure-2-subgroups"]
    assert sorted(path.name for path in folder.iterdir()) == [
        f"{stem}.{kind}" for stem in stems for kind in ("pdf", "png")
    ]
    assert Image.open(folder / f"{stems[0]}.png").info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert b"/Subtype /Image" not in (folder / f"{stems[0]}.pdf").read_bytes()


def test_a_prediction_paper_sets_the_samples_side_by_side():
    fit = oddsmith.fit(pima("Pima.tr"), "y", features=["glu", "bmi", "ped", "age"]).set_threshold(0.3)
    fit.validate(test=pima())
    text, expected = text_of(fit, Paper(rivals={"Simple": "bmi + age"}, resamples=10)), R["performance"]
    assert "{:.2f} ({:.2f}–{:.2f})".format(*expected["positive_lr"]) in text
    assert f"the NRI {expected['nri'][0]:.3f}" in text and f"the IDI {expected['idi'][0]:.3f}" in text
    assert all(
        words in text for words in ("Development", "10 bootstrap resamples", "External validation", "Riley")
    )


def test_the_methods_state_only_what_was_run():
    plain = text_of(oddsmith.fit(pima(), "y", features=FULL), Paper(resamples=10))
    assert not re.search(r"(?i)imput|external|selected|spline|weights|NRI|cluster", plain)
    searched = oddsmith.fit(
        pima("Pima.tr2"), "y", features=[*FULL, "skin"], select="p", keep="skin", imputations=3
    )
    searched.validate(folds=3, repeats=1)
    text = text_of(searched, Paper())
    assert all(words in text for words in ("imputed 3 times", "P > 0.05", "forced", "3-fold"))
    assert "bootstrap" not in text


def test_a_survey_and_a_category_as_the_exposure():
    text = text_of(
        oddsmith.fit(pima(), "y", features=["parity", "older", "glu"], **SURVEY), Paper(exposure="parity")
    )
    assert all(words in text for words in ("Rao–Scott", "weighted rate", "c many vs a none", "older"))
    assert "spline" not in text and "trend" not in text


def test_chinese_uses_the_fields_words(fit):
    text = text_of(fit, Paper(exposure="bmi", labels={"y": "糖尿病", "bmi": "体重指数（kg/m²）"}), "zh")
    assert all(
        words in text for words in ("Logistic 回归", "332 例", "95%CI", "相对危险度", "每增加 10 kg/m²")
    )
    assert "以糖尿病为结局，以 glu、体重指数、age、parity 为自变量" in text
    assert not re.search("几率|优势比|逻辑回归", text)


def test_numbers_as_journals_print_them():
    words = Typesetter("en")
    assert list(map(p_text, (1e-30, 0.00099, 0.001, 0.04996, 0.9996))) == [
        "<0.001",
        "<0.001",
        "0.001",
        "0.050",
        ">0.999",
    ]
    assert words.ratio_cell({"odds_ratio": 1.5, "ci_low": 0.001, "ci_high": 5e4}) == "1.50 (<0.01 to >999)"
    assert words.with_limits("0.1", "−0.2", "0.4") == "0.1 (−0.2 to 0.4)"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"style": "journal"}, "invalid_choice"),
        ({"style": "full", "exposure": "bmi"}, "exposure_needs_paper"),
        ({"style": Paper(subgroups="age")}, "needs_exposure"),
        ({"style": Paper(exposure="bmi", rivals="age")}, "not_with_exposure"),
        ({"style": Paper(labels={"bim": "BMI"})}, "unknown_name"),
        ({"style": Paper(labels={"parity=several": "Several"})}, "unknown_name"),
        ({"style": Paper(per={"parity": 2})}, "step_of_category"),
        ({"exposure": "y"}, "column_has_role"),
    ],
)
def test_a_refusal_writes_nothing(fit, tmp_path, options, code):
    with pytest.raises(oddsmith.OddsmithError) as caught:
        fit.report(tmp_path / "paper.docx", **options)
    assert caught.value.code == code
    assert not list(tmp_path.iterdir())


def test_the_command(tmp_path, capsys):
    pima().write_csv(tmp_path / "pima.csv")
    flags = [
        "--exposure",
        "bmi",
        "--adjust",
        "age",
        "glu,age,parity",
        "--per",
        "bmi=5",
        "--subgroups",
        "age=30",
    ]
    arguments = [
        "fit",
        tmp_path / "pima.csv",
        "--target",
        "y",
        "--features",
        *FULL,
        "--out",
        tmp_path / "out",
    ]
    status, printed, _ = command(capsys, *arguments, "--style", "paper", *flags, "--json")
    results = json.loads(printed)
    assert [row["odds_ratio"] for row in results["adjusted"]] == pytest.approx(
        [row[0] for row in R["adjusted"]]
    )
    assert results["subgroups"][0]["p_interaction"] == pytest.approx(R["subgroups"]["p_age"])
    assert (status, len(list((tmp_path / "out" / "figures").iterdir()))) == (0, 4)
    assert "Model 3" in word_text(tmp_path / "out" / "report.docx")
    assert command(capsys, *arguments, "--force", "--knots", "5")[0] == 2


def test_the_commands_that_need_no_model(tmp_path, capsys):
    heart = BUNDLED / "heart_disease_zh.csv"
    status, printed, _ = command(
        capsys, "table-one", heart, "--by", "是否患有心脏病", "--out", tmp_path / "t.docx", "--language", "zh"
    )
    assert status == 0 and "SMD" in printed and "n\xa0=\xa0139" in word_text(tmp_path / "t.docx")
    status, printed, _ = command(
        capsys, "sample-size", "--coefficients", 15, "--prevalence", 0.08, "--r2", 0.12
    )
    assert status == 0 and f"{R['sample_size']['r2'][-1]:,}" in printed


def test_matched_sets_have_odds_ratios_and_no_risks():
    fit = oddsmith.fit(
        r_data("datasets", "infert"), "case", features=["spontaneous", "induced"], matched="stratum"
    )
    text = text_of(fit, Paper(exposure="spontaneous"))
    # From the example in R's survival package.
    assert "7.29 (3.65–14.54)" in text and "conditional logistic" in text and "risk ratio" not in text
    assert "nomogram and the measures of prediction are left out" in text_of(fit, Paper())


def test_a_curve_in_an_interaction_is_one_row():
    table = oddsmith.fit(pima(), formula="y ~ older * spline(bmi, 3)").regression_table()
    assert table.filter(kind="interaction").select("term", "df", "odds_ratio").rows() == [
        ("older:bmi", 3, None)
    ]


def test_a_column_that_sets_were_matched_on_has_no_odds_ratio():
    fit = oddsmith.fit(r_data("datasets", "infert"), formula="case ~ spontaneous + age", matched="stratum")
    table = fit.regression_table()
    assert table.filter(term="age")["crude_odds_ratio"].to_list() == [None]
    assert "conditional logistic" in text_of(fit, Paper(exposure="spontaneous"))


def test_a_random_intercept_has_its_spread_and_the_intervals_of_marginal_effects():
    fit = oddsmith.fit(
        pl.DataFrame(r_data("MASS", "bacteria")).with_columns(late=pl.col("week") > 2),
        formula="y ~ late",
        event="y",
        random_intercept="ID",
    )
    assert "Among the 50 groups of ID, the variance" in text_of(fit, Paper(exposure="late"))
    difference, effect = fit.risk_ratios("late"), fit.marginal_effects()
    assert difference["risk_difference_low"][0] == pytest.approx(effect["ci_low"][0], rel=1e-6)


def test_a_transformed_exposure_is_stated_and_keeps_its_label_and_step():
    fit = oddsmith.fit(pima(), formula="y ~ log2(glu) + age")
    text = text_of(fit, Paper(exposure="glu", labels={"glu": "glucose"}, per={"glu": 7}))
    assert "after transformation: log2(glucose)." in text and "log2(glu)" not in text
    before, after = (fit.predict(pima().with_columns(pl.col("glu") + step))["probability"] for step in (0, 7))
    assert f"(per 7), the risk ratio was {after.mean() / before.mean():.2f} " in text


def test_a_test_sets_warning_names_its_sample():
    fit = oddsmith.fit(pima("Pima.tr"), "y", features=["glu", "age"])
    rows = pima()
    events = rows.filter(pl.col("y") == rows["y"].max())
    fit.validate(test={"Same": pima("Pima.tr").head(150), "Sicker": pl.concat([rows, events, events])})
    notes = Article.of(fit, Paper(resamples=10), "en").manuscript.notes
    assert [note.split(":")[0] for note in notes if "on average" in note] == ["Sicker"]


def test_two_values_are_compared_with_each_other_whatever_the_step():
    rows = pl.DataFrame({"dose": [0] * 100 + [10] * 100, "y": [1] * 20 + [0] * 80 + [1] * 50 + [0] * 50})
    text = text_of(oddsmith.fit(rows, "y"), Paper(exposure="dose", per={"dose": 5}))
    assert "(10 vs 0), the odds ratio of y = 1 was 4.00 " in text
    assert "(10 vs 0), the risk ratio was 2.50 " in text


def test_a_negative_step_is_a_fall(fit):
    text = text_of(fit, Paper(exposure="bmi", per={"bmi": -5}, subgroups=[]))
    assert f"(per 5 lower), the odds ratio of y = 1 was {1 / R['adjusted'][0][0]:.2f} " in text
    assert "Risk if lowered" in text


@pytest.mark.parametrize(
    ("column", "values", "event", "words"),
    [
        ("死亡", ("否", "是"), "是", "死亡"),
        ("死亡", ("是", "否"), "否", "死亡 = 否"),
        ("术后是否感染", (0, 1), 1, "术后感染"),
        ("是否复发", ("复发", "未复发"), "未复发", "是否复发 = 未复发"),
        ("3年复发", ("未复发", "复发"), "复发", "3年复发"),
        ("status", (0, 1), 1, "status = 1"),
    ],
)
def test_an_event_that_only_affirms_its_column_is_named_by_it(column, values, event, words):
    rows = pl.DataFrame({column: [*values] * 10, "x": [place % 7 for place in range(20)]})
    assert Typesetter("zh").outcome(oddsmith.fit(rows, column, event=event)._fit_result.record) == words


def test_a_headers_unit_is_used_unless_it_tells_two_columns_apart():
    names = {"glu": "血糖(mg/dL)", "bmi": "指数（左/右）", "age": "病程（年）", "npreg": "病程（月）"}
    fit = oddsmith.fit(pima().rename(names), "y", features=list(names.values()))
    text = text_of(fit, Paper(exposure="血糖(mg/dL)", per={"血糖(mg/dL)": 10}), "zh")
    assert "血糖（每增加 10 mg/dL）" in text and f"以 {pima()['glu'].median():g} mg/dL 为参照值" in text
    assert "调整了指数（左/右）、病程（年）、病程（月）" in text


def test_a_variable_that_the_lasso_drops_is_no_predictor():
    fit = oddsmith.fit(pima(), "y", features=["glu", "bp"], penalty=oddsmith.Penalty("lasso", strength=0.1))
    fit.validate(folds=2, repeats=1)
    assert "predictors were glu (Table 2)" in text_of(fit, Paper())


def test_the_samples_are_compared_and_the_training_rows_are_no_validation():
    training, test = pima("Pima.tr"), pima()
    coded = test.with_columns(glu=pl.when(pl.int_range(pl.len()) < 3).then(-999).otherwise("glu"))
    fit = oddsmith.fit(training, "y", features=["glu", "bmi"])
    fit.validate(test={"Again": training, "Later": coded})
    paper = Paper(resamples=10, rivals="bmi", summaries={"glu": "mean"}, labels={"glu": "glucose, mg/dL"})
    manuscript = Article.of(fit, paper, "en").manuscript
    row = manuscript.frames["samples"].filter(term="glu").row(0, named=True)
    expected = ttest_ind(training["glu"], test["glu"][3:], equal_var=False)
    assert (row["missing"], row["p_value"]) == (3, pytest.approx(expected.pvalue))
    assert "In the Later sample, 3 participants had a value of glucose" in manuscript.results[0]
    assert set(manuscript.frames["performance"]["sample"]) == {"development", "internal", "Later"}
    assert any("no validation" in note for note in manuscript.notes)
    assert manuscript.equation[-1].text == "glu: glucose, mg/dL"


def test_ordered_classes_have_the_test_of_proportional_odds():
    fit = oddsmith.fit(
        pima(), "parity", features=["age", "bmi"], multiclass="ordinal", order=sorted(set(pima()["parity"]))
    )
    assert "proportional odds in the multivariable model (P " in text_of(fit, Paper())


def test_curves_interactions_and_codes_have_their_rows_and_notes():
    rows = pima().with_columns(bp=pl.when(pl.col("site") < 3).then(-999).otherwise("bp"))
    fit = oddsmith.fit(rows, formula="y ~ glu * parity + spline(age, 3) + bp")
    paper = Paper(exposure="glu", table_by="y", subgroups=[], labels={"parity=c many": "Many"})
    lines = text_of(fit, paper).splitlines()
    assert {"glu × parity", "Many", "Curve, 3 df", "Code -999"} <= set(lines)
    assert all(words in " ".join(lines) for words in ("ratio of odds ratios", "A code or"))
    assert any("leave out the interactions of glu" in line for line in lines)


def test_grouped_rows_are_described_as_their_individuals():
    def grouped(rows):
        return rows.group_by("parity", maintain_order=True).agg(n=pl.len(), k=pl.col("y").sum())

    training, test = pima("Pima.tr"), pima()
    fit = oddsmith.fit(grouped(training), "k", trials="n")
    fit.validate(test=grouped(test))
    row = Article.of(fit, Paper(resamples=10), "en").tables["samples"].row(-1, named=True)
    assert row["External validation"] == f"{test['y'].sum()} ({100 * test['y'].mean():.1f})"
