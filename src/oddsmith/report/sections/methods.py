"""A methods paragraph that says what was really done, the assumptions, and how to do it again."""

from collections.abc import Iterator

from oddsmith.design.factors import Polynomial, Spline
from oddsmith.measures.calibrators import Isotonic
from oddsmith.report.document import Block, Code, Facts, Heading, Paragraph
from oddsmith.report.effect_choice import event_text
from oddsmith.report.formats import count, number, sentences
from oddsmith.report.reproduction import command_text, python_text
from oddsmith.report.sections.estimates import interval_kind, threshold_text
from oddsmith.report.sections.performance import validation_text
from oddsmith.report.study import Study
from oddsmith.validation.result import Validation
from oddsmith.validation.scheme import Scheme


def method_blocks(study: Study, result: Validation | None) -> list[Block]:
    parts = [*_model(study), *_estimation(study), *_adjustments(study)]
    if result is not None:
        parts += [validation_text(result, study.language), study.say("methods.measure_intervals")]
    parts.append(study.say("methods.software", version=study.record.package_version))
    return [
        Paragraph(sentences(parts, study.language)),
        Heading(study.say("methods.assumptions")),
        Facts(
            [
                (study.say(f"assume.{key.split('.')[0]}"), study.say(f"assume.{key}"))
                for key in _assumptions(study)
            ]
        ),
    ]


def _model(study: Study) -> Iterator[str]:
    record, recipe, terms = study.record, study.record.recipe, study.record.design.terms
    yield study.say(
        f"methods.{record.outcome.link}",
        event=event_text(record, study.language),
        target=record.outcome.column,
        rows=record.statistics.rows_used,
        variables=len(record.design.variables),
        parameters=record.statistics.parameters,
    )
    kinds = {
        "splines": [
            own.name for own in terms if len(own.factors) == 1 and isinstance(own.factors[0], Spline)
        ],
        "polynomials": [
            own.name for own in terms if len(own.factors) == 1 and isinstance(own.factors[0], Polynomial)
        ],
        "interactions": [own.name for own in terms if len(own.factors) > 1],
        "text": [own.name for own in terms if own.is_text],
    }
    yield from (study.say(f"methods.{kind}", terms=names) for kind, names in kinds.items() if names)
    if recipe.binning:
        yield study.say("methods.binning")
    if recipe.select:
        yield study.say(f"methods.select.{recipe.select}")
    roles = {"trials": recipe.trials, "offset": recipe.offset, str(recipe.weight_type): recipe.weights}
    yield from (study.say(f"methods.{role}", column=name) for role, name in roles.items() if name)
    if left_out := record.statistics.rows_read - record.statistics.rows_used:
        yield study.say("methods.left_out", rows=left_out, read=record.statistics.rows_read)
    if record.statistics.imputations:
        yield study.say("methods.imputed", count=record.statistics.imputations)


def _estimation(study: Study) -> Iterator[str]:
    statistics, recipe = study.record.statistics, study.record.recipe
    if recipe.penalty:
        kind = study.say(f"report.method.{recipe.penalty.kind}")
        how = "given" if recipe.penalty.strength else "chosen"
        yield study.say(f"methods.penalised.{how}", kind=kind, strength=number(statistics.strength or 0.0))
    else:
        separated = any(own.code == "separation" for own in study.findings)
        yield study.say("methods.separated" if separated else f"methods.{statistics.method}")
    if recipe.class_weight:
        yield study.say("methods.class_weight")
    if recipe.cluster and statistics.clusters:
        yield study.say("methods.clusters", column=recipe.cluster, count=count(statistics.clusters))
    yield study.say(f"coefficients.intervals.{interval_kind(study)}")
    if statistics.optimistic:
        yield study.say("coefficients.optimistic")


def _adjustments(study: Study) -> Iterator[str]:
    for own in study.record.calibration:
        yield study.say(f"methods.calibration.{'isotonic' if isinstance(own, Isotonic) else own.reason}")
    if study.record.outcome.link == "binary":
        yield study.say("confusion.threshold", rule=threshold_text(study.record, study.language))


def _assumptions(study: Study) -> Iterator[str]:
    record, codes = study.record, {own.code for own in study.findings}
    yield "independence.clusters" if record.recipe.cluster else "independence.rows"
    yield "form.bins" if record.recipe.binning else "form.terms"
    if record.statistics.imputations:
        yield "missing.imputed"
    elif "rows_dropped" in codes:
        yield "missing.dropped"
    yield from ("timing.text", "population.text", "cause.text")


def reproduction_blocks(study: Study, scheme: Scheme | None, prevalence: float | None) -> list[Block]:
    record, command = study.record, command_text(study.record, scheme, prevalence)
    typed: list[Block] = [Paragraph(study.say("reproduce.command")), Code(command)] if command else []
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
        Code(python_text(record, scheme, prevalence)),
        Paragraph(study.say("reproduce.note"), aside=True),
    ]
