"""A methods paragraph that says what was really done, the assumptions, and how to do it again."""

from collections.abc import Callable, Iterator

from oddsmith.design.factors import Curve, Polynomial, Spline, factor_name
from oddsmith.fitting.selection import P_REMOVE
from oddsmith.measures.calibrators import Isotonic
from oddsmith.messages import most_specific, phrases
from oddsmith.report.document import Code, Facts, Heading, Paragraph, ReportBlock
from oddsmith.report.effect_choice import event_text, used_variables
from oddsmith.report.formats import count, number
from oddsmith.report.reproduction import command_text, python_text
from oddsmith.report.sections.estimates import interval_notes, threshold_text
from oddsmith.report.sections.performance import validation_text
from oddsmith.report.study import Study
from oddsmith.validation.result import Validation
from oddsmith.validation.scheme import Scheme


def method_blocks(study: Study, result: Validation | None) -> list[ReportBlock]:
    parts = [
        _model(study),
        *term_sentences(study),
        *estimation_sentences(study),
        *adjustment_sentences(study),
    ]
    is_undecided_card = study.record.recipe.scaling and study.record.threshold.rule == "default"
    if study.record.family.supports("calibration") and not is_undecided_card:
        parts.append(study.say("confusion.threshold", rule=threshold_text(study.record, study.language)))
    if result is not None:
        parts += [validation_text(result, study.language), study.say("methods.measure_intervals")]
        if result.method in ("cross_validation", "bootstrap"):
            parts.append(study.say("methods.refit_intervals"))
    parts.append(study.say("methods.software", version=study.record.package_version))
    keys = [(f"assume.{topic}", f"assume.{topic}.{wording}") for topic, wording in _assumptions(study)]
    assumptions = [(study.say(label), study.say(text)) for label, text in keys]
    return [Paragraph(study.sentences(*parts)), Heading(study.say("methods.assumptions")), Facts(assumptions)]


def _model(study: Study) -> str:
    record = study.record
    subject = {"event": event_text(record, study.language), "target": record.outcome.column}
    size = {"rows": record.statistics.rows_used, "parameters": record.statistics.parameters}
    text = study.say(
        f"methods.{record.family.name}", variables=len(used_variables(record)), **subject, **size
    )
    if left_out := record.statistics.rows_read - record.statistics.rows_used:
        return study.sentences(
            text, study.say("methods.left_out", rows=left_out, read=record.statistics.rows_read)
        )
    return text


def term_sentences(study: Study, label: Callable[[str], str] = str) -> Iterator[str]:
    """How the terms were formed and chosen, and the rows weighted and completed. `label` names a term."""
    record, recipe, terms = study.record, study.record.recipe, study.record.design.terms
    if not record.has_intercept:
        yield study.say("methods.no_intercept")
    main_effects = {term.name: term.factors[0] for term in terms if len(term.factors) == 1}
    curves = [factor for term in terms for factor in term.factors if isinstance(factor, Curve)]
    if transformed := [factor_name(curve.column, curve.function) for curve in curves if curve.function]:
        yield study.say("methods.transformed", terms=[*map(label, dict.fromkeys(transformed))])
    kinds = {
        "splines": [name for name, factor in main_effects.items() if isinstance(factor, Spline)],
        "polynomials": [name for name, factor in main_effects.items() if isinstance(factor, Polynomial)],
        "interactions": [term.name for term in terms if len(term.factors) > 1],
        "text": [term.name for term in terms if term.is_text],
    }
    yield from (
        study.say(f"methods.{kind}", terms=[*map(label, names)]) for kind, names in kinds.items() if names
    )
    splines = [factor for factor in main_effects.values() if isinstance(factor, Spline)]
    for spline in splines:
        knots = [f"{knot:.6g}" for knot in spline.knots]
        yield study.say("methods.knots", term=label(factor_name(spline.column, spline.function)), knots=knots)
    variables = record.design.variables.values()
    if codes := [f"{found.name} = {found.number_text(code)}" for found in variables for code in found.codes]:
        yield study.say("methods.codes.binned" if recipe.binning else "methods.codes", codes=codes)
    if indicated := [variable.name for variable in variables if variable.gap_level]:
        yield study.say("methods.gap_indicators", columns=indicated)
    if recipe.binning:
        yield study.say("methods.binning")
    if recipe.select:
        yield study.say(f"methods.select.{recipe.select}", p=recipe.p_remove or P_REMOVE)
    if recipe.keep and (recipe.select or recipe.penalty):
        yield study.say("methods.keep", columns=[*map(label, recipe.keep)])
    if recipe.binning and len(terms) < len(record.source.columns):
        yield study.say("methods.screened", count=len(terms), offered=len(record.source.columns))
    roles = {"trials": recipe.trials, "offset": recipe.offset, str(recipe.weight_type): recipe.weights}
    yield from (study.say(f"methods.{role}", column=name) for role, name in roles.items() if name)
    if recipe.soft_labels:
        yield study.say("methods.soft_labels", column=recipe.target)
    if recipe.bounds:
        yield study.say("methods.bounds", names=list(recipe.bounds))
    if recipe.penalty_factors:
        factors = [f"{name} ({factor:g})" for name, factor in recipe.penalty_factors.items()]
        yield study.say("methods.penalty_factors", factors=factors)
    designed = {role: name for role, name in recipe.roles.items() if f"methods.role.{role}" in phrases()}
    yield from (study.say(f"methods.role.{role}", column=name) for role, name in designed.items())
    if record.statistics.imputations:
        yield study.say("methods.imputed", count=record.statistics.imputations)
        if recipe.auxiliary:
            yield study.say("methods.auxiliary", columns=recipe.auxiliary)


def estimation_sentences(study: Study) -> Iterator[str]:
    statistics, recipe = study.record.statistics, study.record.recipe
    if recipe.penalty:
        kind = study.say(f"report.method.{recipe.penalty.kind}")
        how = "given" if recipe.penalty.strength else "chosen"
        yield study.say(f"methods.penalised.{how}", kind=kind, strength=number(statistics.strength or 0.0))
    else:
        separated = any(finding.code == "separation" for finding in study.findings)
        is_weighted = recipe.weights and (recipe.is_survey or recipe.weight_type == "sampling")
        key = most_specific(f"methods.{statistics.method}", "weighted" if is_weighted else "unweighted")
        yield study.say("methods.separated" if separated else key)
    if recipe.class_weight:
        yield study.say("methods.class_weight")
    repeats = study.record.repeats
    column = recipe.cluster or (repeats.columns[0] if repeats and repeats.kind == "identifier" else None)
    if statistics.clusters:
        key = "methods.clusters" if column else "methods.clusters.copies"
        yield study.say(key, column=column, count=count(statistics.clusters))
    if any(finding.code == "few_clusters" and finding.variant for finding in study.findings):
        yield study.say("methods.jackknife")
    yield from interval_notes(study)


def adjustment_sentences(study: Study) -> Iterator[str]:
    if blanks := study.record.blanks:
        yield study.say("methods.blanks", columns=list(blanks.columns))
    for calibrator in study.record.calibration:
        kind = "isotonic" if isinstance(calibrator, Isotonic) else calibrator.reason
        yield study.say(f"methods.calibration.{kind}")


def _assumptions(study: Study) -> Iterator[tuple[str, str]]:
    """The topic of each, and which of its wordings applies."""
    record = study.record
    if record.family.supports("order"):
        yield "proportional", "text"
    if record.family.supports("groups") or record.recipe.is_survey:
        yield "independence", "survey" if record.recipe.is_survey else record.family.name
    elif record.recipe.cluster or record.repeats:
        yield "independence", "clusters"
    else:
        yield "independence", "trials" if record.statistics.dispersion else "rows"
    yield "form", "bins" if record.recipe.binning else "terms"
    if record.statistics.imputations:
        yield "missing", "imputed"
    elif any(finding.code == "rows_dropped" for finding in study.findings):
        yield "missing", "dropped"
    yield from ((topic, "text") for topic in ("timing", "population", "cause"))


def reproduction_blocks(study: Study, scheme: Scheme | None, prevalence: float | None) -> list[ReportBlock]:
    record = study.record
    command = command_text(record, scheme, prevalence, study.request)
    typed: list[ReportBlock] = [Paragraph(study.say("reproduce.command")), Code(command)] if command else []
    if command and record.card and record.card.reasons:
        typed.append(Paragraph(study.say("dossier.reproduce_reasons"), aside=True))
    facts = {
        "source": record.source.name or study.say("reproduce.memory"),
        "fingerprint": record.source.fingerprint or "",
        "version": record.package_version,
        "seed": str(record.recipe.seed),
    }
    return [
        Facts([(study.say(f"reproduce.{name}"), value) for name, value in facts.items()]),
        *typed,
        Paragraph(study.say("reproduce.python" if record.source.name else "reproduce.python_data")),
        Code(python_text(record, scheme, prevalence, study.request)),
        Paragraph(study.say("reproduce.note"), aside=True),
    ]
