"""Table 1 and the regression table, which both kinds of article have."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from oddsmith.design.variables import MISSING_LEVEL, Variable
from oddsmith.report.article.manuscript import outline_table
from oddsmith.report.document import TableBlock
from oddsmith.report.effect_choice import DAY
from oddsmith.report.formats import ABSENT, exact
from oddsmith.report.typesetting import Typesetter, events_cell, fixed, p_text

_SYMBOLS = {"welch_t": "t", "mann_whitney": "Z", "kruskal_wallis": "H", "chi_square": "χ²"}


def tests_used(frame: pl.DataFrame, words: Typesetter) -> list[str]:
    return [words.say(f"test.{test}") for test in frame["test"].drop_nulls().unique(maintain_order=True)]


def characteristics_table(
    frame: pl.DataFrame,
    by: str,
    words: Typesetter,
    *,
    is_weighted: bool = False,
    row_names: Mapping[str, str] | None = None,
) -> TableBlock:
    """From `table_one`. `row_names` are for terms that have one row."""
    sizes = frame.row(0, named=True)
    groups = frame.columns[frame.columns.index("overall") : frame.columns.index("missing")]
    names = [words.say("overall"), *(words.group_name(by, group.strip(), groups[1:]) for group in groups[1:])]
    overall, *others = (
        words.say("sized", name=name, rows=sizes[group]) for name, group in zip(names, groups, strict=True)
    )
    has_gaps = bool(frame["missing"].sum())
    headings: list[str | tuple[str, str]] = [words.say("characteristic"), overall]
    headings += [(words.heading(by), heading) for heading in others]
    headings += [*([words.say("missing")] if has_gaps else []), words.say("statistic"), words.say("p"), "SMD"]
    rows = []
    for variable in frame[1:].partition_by("term"):
        first = variable.row(0, named=True)
        term = first["term"]
        tail = [*([str(first["missing"])] if has_gaps else []), _statistic(first), p_text(first["p_value"])]
        tail.append(fixed(first["smd"], 3))
        cells = [[row[group] or ABSENT for group in groups] for row in variable.iter_rows(named=True)]
        if len(variable) == 1:
            level = first["level"]
            is_plain = level is None or (level in ("1", "true") and f"{term}={level}" not in words.labels)
            name = words.heading(term) if is_plain else words.setting(term, level)
            rows.append([(row_names or {}).get(term, name), "", *cells[0], *tail])
            continue
        rows.append([words.heading(term), "", *[""] * len(groups), *tail])
        for level, texts in zip(variable["level"], cells, strict=True):
            rows.append([words.heading(term), words.level_name(term, level), *texts, *[""] * len(tail)])
    kinds = [words.say(f"summary.{kind}") for kind in ("mean", "median", "count") if kind in frame["summary"]]
    tests = tests_used(frame, words)
    notes = [
        words.say("note.summaries", kinds=words.listed(kinds, "or")),
        words.say("note.observed") if has_gaps else "",
        words.say("note.weighted") if is_weighted else "",
        words.say("note.tests", tests=words.listed(tests)) if tests else "",
        words.say("note.smd" if len(groups) == 3 else "note.smd_of_pairs"),
    ]
    title = words.say("characteristics.title", by=words.name(by))
    return outline_table(title, headings, rows, words.sentences(*notes))


def _statistic(row: dict[str, Any]) -> str:
    if row["statistic"] is None:
        return "Fisher" if row["test"] else ABSENT
    return f"{_SYMBOLS.get(row['test'], 'F')}={fixed(row['statistic'], 2)}"


def step_text(step: float, variable: Variable, words: Typesetter) -> str:
    if variable.type.kind == "date":
        return words.say("per_days", step=exact(round(step / DAY, 1)))
    unit = words.unit(variable.name) or variable.type.unit
    return words.say("per" if step > 0 else "per_less", step=words.amount(f"{abs(step):,.6g}", unit))


def regression_block(
    frame: pl.DataFrame, words: Typesetter, changes: dict[str, str], notes: list[str]
) -> TableBlock:
    """From `regression_table`. `changes` says, by term, what a number's odds ratio is for."""
    is_tested = frame["p_value"].null_count() < len(frame)
    crude, adjusted, ratio = (words.say(key) for key in ("univariable", "multivariable", "odds_ratio"))
    counts = words.say("rows" if frame["events"].null_count() == len(frame) else "events")
    figures = ["B", "SE", "Wald χ²", ratio, words.say("p")] if is_tested else ["B", ratio]
    headings: list[str | tuple[str, str]] = [
        words.say("variable"),
        counts,
        (crude, ratio),
        (crude, words.say("p")),
    ]
    headings += [(adjusted, heading) for heading in figures]
    rows = []
    for term in frame.partition_by("term"):
        is_in_model = term.select(pl.col("estimate", "wald").is_not_null().any()).row(0) != (False, False)
        for row in term.iter_rows(named=True):
            name, level = _row_name(row, words, changes)
            alone, b, error, wald, odds, p = _figures(row, words, is_in_model)
            cells = [b, error, wald, odds, p] if is_tested else [b, odds]
            rows.append([name, level, events_cell(row["events"], row["rows"]), *alone, *cells])
    title = words.say("regression.title")
    return outline_table(title, headings, rows, words.sentences(*_regression_notes(frame, words), *notes))


def _row_name(row: dict[str, Any], words: Typesetter, changes: dict[str, str]) -> tuple[str, str]:
    term, level = row["term"], row["level"]
    if row["kind"] == "interaction":
        columns, levels = term.split(":"), level.split(":") if level else []
        if len(columns) == len(levels):
            levels = list(map(words.level_name, columns, levels))
        elif len(levels) == 1:  # The other columns are numbers.
            levels = [
                next(
                    (words.labels[key] for column in columns if (key := f"{column}={level}") in words.labels),
                    level,
                )
            ]
        return words.heading(term), " × ".join(levels)
    name = words.heading(term, changes.get(term, ""))
    if row["kind"] == "code":
        return name, words.level_name(term, level) if level == MISSING_LEVEL else words.say(
            "code", code=level
        )
    return name, "" if level is None else words.level_name(term, level)


def _figures(
    row: dict[str, Any], words: Typesetter, is_in_model: bool
) -> tuple[list[str], str, str, str, str, str]:
    """The univariable cells, and then B, SE, Wald, the odds ratio and P."""
    if row["kind"] == "reference":
        reference = words.say("reference")
        return [reference, ""], "", "", "", reference if is_in_model else "", ""

    def odds(prefix: str) -> str:
        if row[f"{prefix}estimate"] is None and row[f"{prefix}df"]:
            return words.say("curve", df=row[f"{prefix}df"])
        return words.ratio_cell(row, prefix=prefix)

    alone = ["", ""] if row["kind"] == "interaction" else [odds("crude_"), p_text(row["crude_p_value"])]
    if (not is_in_model and row["kind"] != "curve") or (row["kind"] == "curve" and row["df"] is None):
        return alone, "", "", "", "", ""
    return (
        alone,
        fixed(row["estimate"], 3),
        fixed(row["std_error"], 3),
        fixed(row["wald"], 2),
        odds(""),
        p_text(row["p_value"]),
    )


def _regression_notes(frame: pl.DataFrame, words: Typesetter) -> Iterator[str]:
    yield words.say("note.regression")
    curves = frame.filter(kind="curve")
    if len(curves):
        yield words.say("note.curves")
    for row in curves.filter(pl.col("p_nonlinear").is_not_null()).iter_rows(named=True):
        yield words.say("note.nonlinear", name=words.name(row["term"]), p=words.p(row["p_nonlinear"]))
    if "interaction" in frame["kind"]:
        yield words.say("note.interactions")
    if "code" in frame["kind"]:
        yield words.say("note.codes")
    if firth := frame.filter(crude_method="firth")["term"].unique(maintain_order=True).to_list():
        yield words.say("note.crude_firth", names=words.names(firth))
