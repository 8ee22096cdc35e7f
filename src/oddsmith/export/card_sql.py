"""A scorecard as SQL that a reviewer can read: one CASE gives each column's points, in the order of its bins."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from sqlglot import exp

from oddsmith.design.factors import LARGEST
from oddsmith.export.card_rules import AVERAGE, BinRule, bin_rules_of, points_at, points_name, reason_name
from oddsmith.export.description import (
    Description,
    Output,
    offset_points,
    trace_decision,
    trace_probabilities,
)
from oddsmith.export.graph import LONGEST_SUM, Identifiers, Node
from oddsmith.export.input_columns import InputColumn
from oddsmith.export.sql import SqlQuery, SqlWriter, case_of, extreme_of, is_one_of, source_column
from oddsmith.model.scoring.points import ColumnPoints, points_of
from oddsmith.model.scoring.points_lost import reason_groups
from oddsmith.model.scoring.reasons import REASONS

# PostgreSQL keeps 63 bytes of a name, and a number may yet be added to it.
_LONGEST_ALIAS = 58
_LARGEST_WHOLE = 2**31


def card_sql(description: Description, dialect: str, table: str | Sequence[str], keep: Sequence[str]) -> str:
    record = description.scorer.record
    results = [output.name for output in description.outputs]
    results += [*map(points_name, points_of(record).columns), *map(reason_name, range(REASONS))]
    return _CardQuery(description, SqlQuery.of(dialect, table, keep, results)).text()


class _CardQuery:
    """Each step is a common table expression, which adds its columns to those of the one before."""

    def __init__(self, description: Description, query: SqlQuery) -> None:
        self._description, self._query, self._record = description, query, description.scorer.record
        self._points = points_of(self._record)
        self._writer = SqlWriter(query.dialect, query.parts, {})
        self._steps: list[Any] = []

    def text(self) -> str:
        inputs = self._read_inputs()
        points = self._add_points(inputs)
        outputs = self._add_totals(inputs, points)
        reasons = self._add_reasons(points)
        results = Identifiers()
        columns = list(map(self._writer.output, outputs))
        for column in self._points.columns:
            name = results.claim(points_name(column))
            columns.append(self._if_scored(_column(points[column.variable.name])).as_(name, quoted=True))
        columns += [reason.as_(reason_name(rank), quoted=True) for rank, reason in enumerate(reasons)]
        return self._query.text(self._steps, columns)

    def _claim(self, prefix: str, column: str) -> str:
        """In the column's own letters, wherever every database can take them."""
        # MySQL takes no character beyond U+FFFF in a name.
        words = re.findall("[^\\W\U00010000-\U0010ffff]+", column.lower()) or ["col"]
        return self._query.names.claim(
            "_".join([prefix, *words]).encode()[:_LONGEST_ALIAS].decode(errors="ignore")
        )

    def _step(self, name: str, columns: dict[str, Any]) -> None:
        added = [value.as_(alias, quoted=not alias.isascii(), copy=False) for alias, value in columns.items()]
        if self._steps:
            source = exp.table_(self._steps[-1].alias)
            carried = [exp.Column(this=exp.Star(), table=exp.to_identifier(source.name))]
        else:
            source = self._query.source
            carried = [source_column(column).as_(alias) for column, alias in self._query.kept.items()]
        self._steps.append(self._query.step(name, carried + added, source))

    def _read_inputs(self) -> dict[str, str]:
        sources = self._description.inputs
        aliases = {
            source.name: self._claim("in", "offset" if source.is_offset else source.name)
            for source in sources
        }
        self._step("inputs", {aliases[source.name]: self._writer.input(source) for source in sources})
        levels = {}
        for source in (source for source in sources if source.kind == "text"):
            text, aliases[source.name] = _column(aliases[source.name]), self._claim("level", source.name)
            levels[aliases[source.name]] = self._level(source, text)
        if levels:
            self._step("levels", levels)
        return aliases

    def _level(self, source: InputColumn, text: Any) -> Any:
        """Each spelling as its level, so that the points can name the levels alone."""
        levels, by_place = source.variable.levels, sorted(source.spellings_by_place.items())
        cases = [(self._among(text, forms), self._value(levels[place])) for place, forms in by_place]
        return self._case(cases, text)

    def _by_bin(self, column: ColumnPoints, inputs: dict[str, str], value_at: Callable[[int], Any]) -> Any:
        name = column.variable.name
        source = next(source for source in self._description.inputs if source.name == name)
        cases, otherwise = [], exp.Null()
        for rule in bin_rules_of(column, source, by_level=True):
            value = exp.Null() if rule.place is None else value_at(rule.place)
            if rule.test == "other":
                otherwise = value
            else:
                cases.append((self._condition(rule, _column(inputs[name])), value))
        return self._case(cases, otherwise)

    def _case(self, cases: list[tuple[Any, Any]], otherwise: Any, subject: Any = None) -> Any:
        """With each branch on a line of its own."""
        fill = self._query.dialect.fill
        branches = [fill("  WHEN {0} THEN {1}", *case) for case in cases]
        lines = [
            fill("CASE {0}", subject) if subject else fill("CASE"),
            *branches,
            fill("  ELSE {0}", otherwise),
        ]
        return exp.Var(this="\n".join([*(line.name for line in lines), "END"]))

    def _value(self, value: str | float) -> Any:
        if isinstance(value, str):
            return self._query.dialect.string(value)
        is_whole = value % 1 == 0 and abs(value) < _LARGEST_WHOLE
        return exp.convert(int(value)) if is_whole else self._query.dialect.edge(value)

    def _among(self, x: Any, values: Sequence[str | float]) -> Any:
        return is_one_of(x, list(map(self._value, values)))

    def _condition(self, rule: BinRule, x: Any) -> Any:
        match rule.test:
            case "blank":
                return (
                    exp.or_(x.is_(exp.Null()), self._among(x, rule.values))
                    if rule.values
                    else x.is_(exp.Null())
                )
            case "among":
                return self._among(x, rule.values)
            case "infinite":
                return exp.GT(this=exp.Abs(this=x), expression=self._query.dialect.literal(rule.values[0]))
        return (exp.LT if rule.test == "below" else exp.GT)(this=x, expression=self._value(rule.values[0]))

    def _add_points(self, inputs: dict[str, str]) -> dict[str, str]:
        aliases, cases = {}, {}
        for column in self._points.columns:
            aliases[column.variable.name] = alias = self._claim("points", column.variable.name)
            cases[alias] = self._by_bin(column, inputs, partial(_whole_points, column))
        self._step("points", cases)
        return aliases

    def _log_odds_at(self, column: ColumnPoints, place: int) -> Any:
        """Against the training average, by the very sum that `predict` does, so that ties fall alike."""
        position = self._record.design.spans[column.variable.name].start
        average = self._record.averages[position]
        woe = average if place == AVERAGE else column.bins.bins[place].woe
        return self._query.dialect.literal(float(self._record.coefficients[0, position] * (woe - average)))

    def _add_totals(self, inputs: dict[str, str], points: dict[str, str]) -> list[Output]:
        """The probability is the model's own, so it comes from the bins' unrounded log-odds and not from the score."""
        record, writer, names = self._record, self._writer, self._query.names
        parts = {
            self._claim("log_odds", column.variable.name): self._by_bin(
                column, inputs, partial(self._log_odds_at, column)
            )
            for column in self._points.columns
        }
        score = [exp.convert(self._points.base), *map(_column, points.values())]
        if record.design.offset:
            offset = self._named(inputs[record.design.offset.name])
            usable = Node("flush", (Node("within", (offset,), LARGEST),), 1 / LARGEST)
            parts[alias := names.claim("log_odds_offset")] = writer.value(usable)
            score.append(writer.value(offset_points(self._points, self._named(alias))))
        self._step("unrounded", parts)
        baseline = self._query.dialect.literal(float(self._description.scorer.baseline[0]))
        log_odds = [exp.cast(baseline, "double"), *map(_column, parts)]
        self._score, total = names.claim("total_points"), names.claim("log_odds")
        self._step("totals", {self._score: _sum(score), total: _sum(log_odds)})
        (risk,) = trace_probabilities(record, [self._named(total)])
        self._step("risk", {(alias := names.claim("p")): writer.value(risk)})
        probability, whole = self._named(alias), self._named(self._score)
        values = probability, trace_decision(record, [probability], whole), whole
        pairs = zip(self._description.outputs, values, strict=True)
        return [Output(output.name, value, output.labels, output.is_whole) for output, value in pairs]

    def _named(self, alias: str) -> Node:
        """Stands in the graph for a column of an earlier step."""
        node = Node("add", name=alias)
        self._writer.steps[node] = alias
        return node

    def _if_scored(self, value: Any) -> Any:
        return case_of([(_column(self._score).is_(exp.Null()).not_(), value)])

    def _add_reasons(self, points: dict[str, str]) -> list[Any]:
        """A reason's key is its points lost times a power of ten, plus a number that names it and settles ties.

        No two keys are equal, so the remainder by the largest turns that one to zero and leaves the others.
        """
        groups, names = reason_groups(self._record), self._query.names
        scale, keys = 10 ** len(str(len(groups))), {}
        for place, group in enumerate(groups):
            earned = [_column(points[column.variable.name]) for column in group.columns]
            lost = reduce(
                lambda left, right: exp.Sub(this=left, expression=right), earned, exp.convert(group.best)
            )
            wide = exp.cast(lost, "bigint")
            keys[self._claim("lost", group.code)] = wide * scale + (len(groups) - place)
        self._step("losses", keys)
        left: list[Any] = [_column(alias) for alias in keys]
        reasons = []
        for rank in range(REASONS):
            worst = _column(names.claim(f"worst_{rank + 1}"))
            self._step(f"reason_{rank + 1}", {worst.name: extreme_of(exp.Greatest, [*left, exp.convert(1)])})
            left = [exp.Mod(this=key.copy(), expression=worst.copy()) for key in left]
            codes = [
                (exp.convert(len(groups) - at), self._query.dialect.string(g.code))
                for at, g in enumerate(groups)
            ]
            is_loss = exp.and_(_column(self._score).is_(exp.Null()).not_(), worst >= scale)
            reasons.append(case_of([(is_loss, self._case(codes, exp.Null(), worst % scale))]))
        return reasons


def _column(alias: str) -> Any:
    return exp.column(alias, quoted=not alias.isascii())


def _whole_points(column: ColumnPoints, place: int) -> Any:
    return exp.convert(points_at(column, place))


def _sum(values: list[Any]) -> Any:
    """In halves where it is long, as parsers limit the depth of an expression."""
    if len(values) > LONGEST_SUM:
        halves = values[: len(values) // 2], values[len(values) // 2 :]
        values = [exp.Paren(this=_sum(half)) for half in halves]
    return reduce(lambda left, right: exp.Add(this=left, expression=right), values)
