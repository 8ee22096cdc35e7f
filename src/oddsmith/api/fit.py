"""`oddsmith.fit`, and the connection to a cluster that it may use."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Unpack

from oddsmith.api.array_arguments import name_arrays, note_array, without_outcome_source
from oddsmith.api.habits import is_formula_for_target, refuse_habits, refuse_other_orders
from oddsmith.api.keywords import ColumnNames, merge_reading, recipe_keywords
from oddsmith.api.model import Fit
from oddsmith.errors import OddsmithError
from oddsmith.fitting.options import recipe_of
from oddsmith.fitting.pipeline import fit_data
from oddsmith.model import recipe
from oddsmith.tables.types import ReadKeywords, ReadOptions


def fit(
    data: Any,
    target: Any = None,
    *,
    # The data and its outcome
    event: Any = None,
    non_event: Any = None,
    trials: str | None = None,
    soft_labels: bool = False,
    multiclass: recipe.Multiclass | None = None,
    order: Sequence[Any] | None = None,
    # Predictors
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    formula: str | None = None,
    categorical: ColumnNames | None = None,
    reference: Mapping[str, Any] | None = None,
    pool_rare: float | None = None,
    letter_case: recipe.LetterCase = "auto",
    text: ColumnNames | None = None,
    offset: Any = None,
    # Weights and study design
    weights: Any = None,
    weight_type: recipe.WeightType | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    cluster: Any = None,
    strata: str | None = None,
    fpc: str | None = None,
    subpopulation: str | None = None,
    matched: str | None = None,
    random_intercept: str | None = None,
    # Missing values
    missing: recipe.Missing = "auto",
    imputations: int | None = None,
    auxiliary: ColumnNames | None = None,
    # Penalty, selection and limits
    penalty: recipe.PenaltyKind | recipe.Penalty | None = None,
    penalty_factors: Mapping[str, float] | None = None,
    select: recipe.Selection | None = None,
    p_remove: float | None = None,
    keep: ColumnNames | None = None,
    bounds: Mapping[str, recipe.Sign | tuple[float | None, float | None]] | None = None,
    expected_signs: Mapping[str, recipe.Sign] | None = None,
    # Estimation
    method: recipe.Method = "auto",
    covariance: recipe.Covariance = "auto",
    safeguards: bool = True,
    seed: int = 0,
    # Reading and large data
    read: ReadOptions | None = None,
    memory: str | int | None = None,
    client: Any = None,
    **reading: Unpack[ReadKeywords],
) -> Fit:
    """Fit a logistic regression, by maximum likelihood unless told or forced otherwise.

    Args: The data and its outcome
        data: A path, a glob, a folder, or a pandas, polars, Arrow or Dask table, or an array, whose columns are
            named x0, x1 and so on.
        target: The outcome column, or its values as in `fit(X, y)`.
        event: The outcome value, or values, to model. Inferred only for 0/1, true/false, yes/no, y/n, 是/否,
            有/无, 阳性/阴性 and 患病/未患病.
        non_event: The values that are not the event, where there are more than two in all.
        trials: A column of trials, where the target counts the events among them.
        soft_labels: The target is each row's probability of the event, from 0 to 1. Errors are then robust.
        multiclass: How to model more than two classes: "ordinal" for proportional odds, "softmax" or "ovr".
        order: An ordinal outcome's classes from lowest to highest, unless they are numbers or declare an order.

    Args: Predictors
        features: The predictors. By default, every other column but identifiers, dates and free text.
        exclude: Columns to leave out.
        formula: Such as `y ~ age * sex + C(region) + spline(income, 4) + log(amount)`.
        categorical: Columns whose numbers are codes for categories.
        reference: The reference level by column, or the reference class under the target's name.
        pool_rare: Merge levels with fewer rows than this or, below 1, a smaller share of them.
        letter_case: Whether levels that differ only in letter case are kept apart or merged.
        text: Columns of free text, modelled by their words under a cross-validated penalty.
        offset: A column, or its values, added to the log-odds with a coefficient of 1.

    Args: Weights and study design
        weights: A column of weights, or its values.
        weight_type: "frequency" if a weight counts identical rows, "sampling" for survey weights.
        class_weight: "balanced", or a weight by outcome value. Probabilities keep the true event rate.
        cluster: A column, or its values, that groups dependent rows, for robust errors and grouped validation.
        strata: A survey's strata. A `cluster` code that recurs in another stratum is another cluster.
        fpc: For a finite population correction: each stratum's count of clusters (or of people, with no
            `cluster`) in the population, or the share that was sampled.
        subpopulation: A yes/no column. Only its rows are fitted, but the errors keep the whole design.
        matched: A column of matched sets, for exact conditional logistic regression.
        random_intercept: A column of groups, such as centres, whose intercepts are normally distributed.

    Args: Missing values
        missing: "auto" leaves out incomplete rows while they are at most 5% of each class, and else imputes.
            "indicator" gives each column's gaps a coefficient of their own instead.
        imputations: The number of imputed data sets: by default 20, or 5 for a large model that is plainly overfitted.
        auxiliary: Columns that inform the imputation and are not in the model.

    Args: Penalty, selection and limits
        penalty: "ridge", "lasso" or "elasticnet" with a cross-validated strength, or a `Penalty`.
        penalty_factors: Multiplies the penalty, by term or `term[level]`. With 0 it is not penalised.
        select: Choose whole terms: backward by "aic" or by Wald's "p", or by the "lasso" or the stricter "lasso_1se".
        p_remove: Selection by "p" drops terms while one has a larger p-value than this. 0.05 by default.
        keep: Predictors that no selection drops and no penalty shrinks.
        bounds: Limits on coefficients, by term or `term[level]`: a pair such as `(0, None)`, or "+" or "-".
        expected_signs: "+" or "-" by term; a finding says where the fit disagrees.

    Args: Estimation
        method: "auto" turns to Firth's method under separation, where "ml" stops.
        covariance: "model" or a sandwich, "HC0" to "HC3". "auto" follows the weights and clusters.
        safeguards: False takes codes such as -999, repeated identifiers, copied rows and dispersion at face
            value, as R's `glm` does, and only reports them.
        seed: Seeds imputation and cross-validation.

    Args: Reading and large data
        read: Overrides for reading a file. Each may also be a keyword of its own, such as `encoding`.
        memory: Such as "2GB". Data that would not fit in it is streamed. By default, half of what is free.
        client: A `dask.distributed.Client` whose workers hold the rows.

    Returns:
        The model with its rows. Start with its `summary()` and `findings`.

    Raises:
        OddsmithError: When the data or the options leave no right answer. It says what to change.

    Examples:
        >>> oddsmith.fit("german_credit.csv", target="creditability", event="bad").odds_ratios()
    """
    options = recipe_keywords(locals())
    refuse_habits(reading, penalty)
    refuse_other_orders(data, target)
    read = merge_reading(read, reading, fit)
    table, options = name_arrays(data, options)
    table, options, findings = without_outcome_source(table, options, target)
    try:
        fitted = fit_data(table, recipe_of(options), read, memory, client)
    except OddsmithError as error:
        if is_formula_for_target(error, target):
            raise OddsmithError("formula_needs_keyword", formula=target) from None
        raise
    return Fit(note_array(fitted.with_findings(findings) if findings else fitted, data), data)


def connect(address: str) -> AbstractContextManager[Any]:
    """Returns a context manager that connects to a Dask scheduler and gives the `client` for `fit`.

    Stay connected while the fit is validated, since its rows are on the workers.

    Examples:
        >>> with oddsmith.connect("tcp://127.0.0.1:8786") as client:  # doctest: +SKIP
        ...     oddsmith.fit("parts/", target="bad", client=client).report("report.html")
    """
    from oddsmith.fitting.large.cluster import connect_client

    return connect_client(address)
