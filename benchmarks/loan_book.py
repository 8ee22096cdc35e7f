"""A wide book of loans, as a credit bureau delivers one."""

import numpy as np
import pandas as pd
from scipy.special import expit

_TRAITS = 25


def loan_book(rows, columns=300, seed=0):
    """The outcome is y. Columns are noisy views of 25 traits, of which 14 bear on it, and every fifth is noise.

    They come as counts, amounts, ratios and grades. Half have -999 for the applicants with no bureau record, who
    are riskier, and a further eighth have -1 for those with no credit card.
    """
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(_TRAITS, rows)) + 0.3 * rng.normal(size=rows)
    strengths = np.r_[0.5 * 0.86 ** np.arange(14), np.zeros(_TRAITS - 14)]
    no_record, no_card = rng.random(rows) < 0.12, rng.random(rows) < 0.2
    log_odds = strengths @ traits + 0.25 * np.abs(traits[1]) + 0.7 * no_record + 0.2 * no_card - 3.9
    book = {}
    for place in range(columns):
        loading = 0.0 if place % 5 == 4 else rng.uniform(0.4, 0.95)
        view = loading * traits[rng.integers(_TRAITS)] + np.sqrt(1 - loading**2) * rng.normal(size=rows)
        if place % 30 == 7:
            book[f"x{place}"] = np.array(list("DBAECF"))[np.digitize(view, [-1.2, -0.5, 0, 0.6, 1.4])]
            continue
        shapes = np.floor(np.exp(0.8 * view)), np.exp(8 - 0.7 * view).round(), expit(view).round(3)
        values = shapes[place % 3]
        if place % 2 == 0:
            values[no_record] = -999
        elif place % 8 == 1:
            values[no_card] = -1
        elif place % 8 == 3:
            values[rng.random(rows) < 0.1] = np.nan
        book[f"x{place}"] = values
    return pd.DataFrame(book).assign(y=(rng.random(rows) < expit(log_odds)).astype(int))
