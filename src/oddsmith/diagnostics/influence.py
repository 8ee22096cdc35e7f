"""How far each row lies from the model and how hard it pulls on it, as R's `glm` methods define those."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import expit, xlogy

from oddsmith.arrays import Floats, Ints
from oddsmith.design.factors import is_straight
from oddsmith.design.variables import as_numbers
from oddsmith.diagnostics.working_fit import NotApplicableError, require_residuals
from oddsmith.engine.bernoulli import bernoulli
from oddsmith.engine.conditioning import weighted_gram
from oddsmith.engine.optimum import inverse_information
from oddsmith.engine.rows import Block, MemoryRows
from oddsmith.engine.symmetric import Symmetric
from oddsmith.errors import OddsmithError
from oddsmith.findings import Finding
from oddsmith.fitting.job import Job
from oddsmith.fitting.model_matrix import model_matrix
from oddsmith.model.fitted import FitResult

_QUICK_CELLS = 1_000_000  # Past this, the findings look only at rows with extreme values.
_COOKS_LIMIT = 0.5  # The customary one.
_LEAST_MOVE = 2.0  # In standard errors.
_LEAST_EVENTS = 3  # For each coefficient.
_MOST_NAMED = 5
_WILD_VARIANCE = 0.25  # Of the log-odds that one value contributes.


@dataclass(frozen=True)
class Influence:
    """Leverages, Cook's distances and residuals. A row with a frequency weight is judged by one of its repeats."""

    fitted: FitResult
    _rows: MemoryRows
    _bread: Symmetric

    @staticmethod
    def of(fitted: FitResult) -> "Influence":
        require_residuals(fitted.record, "influence")
        fitted = fitted.complete
        if not fitted.optima:
            raise NotApplicableError("influence_needs_unpenalised")
        problem = fitted.optima[0].problem
        rows = problem.rows
        if fitted.is_sampled:
            job = Job.resample_of(fitted)
            matrix = model_matrix(job, fitted.record.design, fitted.sample, problem.layout)
            rows = problem.basis.apply(matrix.weighted_rows)
        assert isinstance(rows, MemoryRows)
        return Influence(fitted, rows, fitted.optima[0].covariance)

    @cached_property
    def _inverse_meat(self) -> Symmetric | None:
        """The inverse of the scores' expected covariance, where weights part that from the information."""
        sampling = self.fitted.sample.sampling
        if sampling.sampling_weights is None and not self.fitted.record.recipe.class_weight:
            return None
        whole = self._rows.whole
        log_odds = whole.linear_predictor(self.fitted.optima[0].coefficients)
        spread = whole.weigh(whole.weigh(bernoulli(log_odds, whole.outcome).variance))
        if (individuals := sampling.individuals) is not None:
            spread = spread / individuals
        return inverse_information(MemoryRows(replace(whole, weights=spread)).fold(weighted_gram))

    def _figures(self, block: Block, *, residuals: bool) -> dict[str, Floats]:
        coefficients = self.fitted.optima[0].coefficients
        outcome = block.outcome
        log_odds = block.linear_predictor(coefficients)
        loss, excess, variance = bernoulli(log_odds, outcome)
        frequency = block.sampling.frequency
        weights = block.row_weights() / (1.0 if frequency is None else frequency)
        reach = weights * np.maximum(block.matrix.compact_quadratic(self._bread), 0.0)
        leverage = np.minimum(variance * reach, 1.0)
        # A row that alone determines a coefficient has no residual to standardise.
        room = np.where(leverage < 1 - 1e-6, 1 - leverage, np.nan)
        if self._inverse_meat is not None:
            reach = weights * np.maximum(block.matrix.compact_quadratic(self._inverse_meat), 0.0)
        # The variance cancels here, which matters for a wild row, where it rounds to zero.
        distance = weights * reach * (excess / room) ** 2 / len(coefficients)
        figures = {"leverage": leverage, "cooks_distance": distance}
        if not residuals:
            return figures
        variance = np.maximum(variance, 1e-300)
        pearson = -excess * np.sqrt(weights) / np.sqrt(variance)
        unexplained = np.maximum(loss + xlogy(outcome, outcome) + xlogy(1 - outcome, 1 - outcome), 0.0)
        raw = {"pearson": pearson, "deviance": np.copysign(np.sqrt(2 * weights * unexplained), pearson)}
        standardised = {f"std_{name}": values / np.sqrt(room) for name, values in raw.items()}
        working = -excess / variance
        return {"probability": expit(log_odds), **figures, **raw, **standardised, "working": working}

    def table(self, rows: Ints | None = None) -> pl.DataFrame:
        """Every figure, for the sample's rows at these positions or for all."""
        chosen = self._rows if rows is None else MemoryRows(self._rows.whole[rows])
        parts = chosen.fold(lambda block: [self._figures(block, residuals=True)])
        figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        places = self.fitted.sample.row_numbers
        return pl.DataFrame({"row": places if rows is None else places[rows], **figures}, nan_to_null=True)

    def strongest(self, count: int) -> Ints:
        """The positions of the rows with the largest Cook's distances, largest first."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise OddsmithError("influence_top", value=repr(count))
        distances = -self._rows.by_row(lambda block: self._figures(block, residuals=False)["cooks_distance"])
        largest = np.sort(distances.argpartition(min(count, len(distances)) - 1)[:count])
        return largest[distances[largest].argsort(kind="stable")]


def influence_findings(fitted: FitResult) -> list[Finding]:
    fitted = fitted.complete
    record = fitted.record
    if not (record.family.supports("residuals") and fitted.optima):
        return []
    if record.recipe.has_shares or any(finding.code == "separation" for finding in record.findings):
        return []  # Rows of many trials are meant to weigh heavily, as are the few on a separation's boundary.
    if min(record.statistics.class_counts) < _LEAST_EVENTS * record.statistics.parameters:
        return []  # Then the fault is the shortage of events, and it makes every row weigh heavily.
    rows = None if len(fitted.sample) * record.design.width <= _QUICK_CELLS else _extreme_rows(fitted)
    if rows is not None and not len(rows):
        return []
    table = Influence.of(fitted).table(rows)
    distances = table["cooks_distance"].to_numpy()
    strong = np.flatnonzero(distances > max(_COOKS_LIMIT, _LEAST_MOVE**2 / record.statistics.parameters))
    if not len(strong):
        return []
    named = table["row"].to_numpy()[strong[np.argsort(-distances[strong])]][:_MOST_NAMED].tolist()
    values = {"rows": list(dict.fromkeys(named)), "distance": float(distances[strong].max())}
    return [Finding("influential_rows", "warning", values=values)]


def _extreme_rows(fitted: FitResult) -> Ints:
    """Among very many rows, one can matter only through a value so wild that its log-odds are uncertain."""
    record, design = fitted.record, fitted.record.design
    assert record.uncertainty is not None
    rows, variances = [], record.uncertainty.covariance.diagonal()
    for term in design.terms:
        variable = design.variables[term.columns[0]]
        if len(term.factors) == 1 and is_straight(term.factors[0]):
            values = variable.with_stand_in(as_numbers(fitted.sample.columns[variable.name]))
            place = design.spans[term.name].start
            variance = variances[place]
            for extreme, find in ((variable.low, values.argmin), (variable.high, values.argmax)):
                if (extreme - record.centre[place]) ** 2 * variance > _WILD_VARIANCE:
                    rows.append(find())
    return np.unique(np.array(rows, dtype=np.intp))
