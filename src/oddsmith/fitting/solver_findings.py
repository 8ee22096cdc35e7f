"""Puts the engine's verdicts on column positions into the user's names."""

import msgspec

from oddsmith.design.terms import Design
from oddsmith.engine.separation import PureLevel, Separation
from oddsmith.findings import Finding


def aliased_findings(aliased: dict[int, list[int]], design: Design) -> list[Finding]:
    """One finding for all the columns that follow from the same terms.

    It names those terms and not their levels, since a column may be the opposite of the one that it repeats.
    """
    by_sources: dict[tuple[str, ...], list[int]] = {}
    for position, repeated in aliased.items():
        sources = dict.fromkeys(design.coefficients[other].term for other in sorted(repeated))
        by_sources.setdefault(tuple(sources), []).append(position)
    findings = []
    for terms, positions in by_sources.items():
        others = sorted({other for position in positions for other in aliased[position]})
        columns = list(
            dict.fromkeys(name for position in positions for name in design.term_at(position).columns)
        )
        values = {
            "coefficient": [str(design.coefficients[position]) for position in positions],
            "repeats": [str(design.coefficients[other]) for other in others],
            "terms": list(terms),
        }
        findings.append(Finding("aliased", "warning", columns, values, "terms" if terms else "constant"))
    return findings


def separation_finding(separation: Separation, design: Design, classes: list[str], complete: bool) -> Finding:
    positions = [*(level.group.start for level in separation.levels), *separation.columns]
    columns = list(dict.fromkeys(name for position in positions for name in design.term_at(position).columns))
    causes = [_pure_level(level, design, classes) for level in separation.levels]
    causes += [str(design.coefficients[position]) for position in separation.columns]
    extent = "complete" if complete else "quasi"
    variant = f"{extent}_together" if separation.together else extent
    if not separation.exact:
        variant = "near"
    return Finding("separation", "serious", columns, {"causes": causes}, variant)


def completion_finding(separation: Finding, design: Design, column: int | None) -> Finding:
    """Its causes settle some rows, and with this column, or else with all the others, they settle every one."""
    if column is None:
        return Finding("complete_in_combination", "info", separation.columns, variant="others")
    columns = list(dict.fromkeys([*separation.columns, *design.term_at(column).columns]))
    return Finding("complete_in_combination", "info", columns, variant="named")


def _pure_level(level: PureLevel, design: Design, classes: list[str]) -> str:
    term = design.term_at(level.group.start)
    if level.place is not None:
        name = str(design.coefficients[level.group[level.place]])
    elif len(term.factors) == 1:
        name = f"{term.name} = {design.variables[term.name].levels[0]}"
    else:
        name = term.name
    return f"{name} ({classes[level.absent_class]}: 0)"


def as_within_sets(finding: Finding) -> Finding:
    """Between matched sets, a column that is aliased may well vary."""
    if finding.code != "aliased":
        return finding
    if finding.variant == "constant":
        return Finding(
            "constant_within_sets", "info", finding.columns, {"coefficient": finding.values["coefficient"]}
        )
    return msgspec.structs.replace(finding, variant="within_sets")
