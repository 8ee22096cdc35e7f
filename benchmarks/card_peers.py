"""Other tools' scorecards of a limited number of terms. Each takes rows with y, and gives a function of new rows."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

CODES = [-999, -1]


def _logistic(evidence, outcome):
    return LogisticRegression(C=1e6, solver="newton-cholesky").fit(evidence, outcome)


def _forward(evidence, outcome, most):
    """Adds the column with the highest score statistic while P < 0.05, unless a sign then turns wrong.

    One fit for each step, where the usual recipe has one for each candidate, so the peer is not made slow.
    """
    values, outcome = evidence.to_numpy(), outcome.to_numpy()
    chosen, is_open = [], values.std(axis=0) > 0
    fitted = np.full(len(outcome), outcome.mean())
    while len(chosen) < most and is_open.any():
        weights = fitted * (1 - fitted)
        inside = np.column_stack([np.ones(len(outcome)), values[:, chosen]])
        cross = (inside.T * weights) @ values
        explained = (cross * np.linalg.solve((inside.T * weights) @ inside, cross)).sum(axis=0)
        spread = np.maximum(weights @ values**2 - explained, 1e-6)
        z = np.where(is_open, (outcome - fitted) @ values / np.sqrt(spread), 0.0)
        if z[best := int(z.argmax())] < 1.96:
            break
        is_open[best] = False
        model = _logistic(values[:, [*chosen, best]], outcome)
        if (model.coef_ > 0).all():
            chosen.append(best)
            fitted = model.predict_proba(values[:, chosen])[:, 1]
    return list(evidence.columns[chosen])


def optbinning_forward(train, most):
    """Its default bins, with the codes declared where the book has them, and then forward selection."""
    from optbinning import BinningProcess

    predictors = train.drop(columns="y")
    codes = {str(code): code for code in CODES} if (predictors == CODES[0]).any().any() else None
    numbers = predictors.select_dtypes("number")
    process = BinningProcess(
        list(predictors),
        categorical_variables=[name for name in predictors if name not in numbers],
        binning_fit_params={name: {"special_codes": codes} for name in numbers},
    ).fit(predictors, train["y"])

    def evidence(frame):
        return -process.transform(
            frame[list(predictors)], metric_missing="empirical", metric_special="empirical"
        )

    trained = evidence(train)
    chosen = _forward(trained, train["y"], most)
    model = _logistic(trained[chosen], train["y"])
    return lambda frame: model.decision_function(evidence(frame)[chosen])


def toad_stepwise(train, most):
    """As its manual goes: a filter, chi-square bins of at least 5%, and WoE. Then the same forward selection."""
    import toad

    def plain(frame):
        return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))

    kept = toad.selection.select(plain(train), target="y", empty=0.9, iv=0.02, corr=0.9)
    combiner, weigher = toad.transform.Combiner(), toad.transform.WOETransformer()
    combiner.fit(kept, y="y", method="chi", min_samples=0.05, empty_separate=True)
    names = [name for name in kept if name != "y"]
    trained = weigher.fit_transform(combiner.transform(kept[names]), kept["y"])
    chosen = _forward(pd.DataFrame(trained), train["y"], most)
    model = _logistic(trained[chosen], train["y"])
    return lambda frame: model.decision_function(
        weigher.transform(combiner.transform(plain(frame)[names]))[chosen]
    )
