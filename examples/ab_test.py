"""The effect of a new checkout page in an A/B test. The visitors are simulated, so the truth is known."""

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith

VISITORS, TRUE_LOG_ODDS_RATIO = 40_000, 0.3

random = np.random.default_rng(0)
page = random.choice(["old", "new"], VISITORS)
device = random.choice(["desktop", "phone"], VISITORS)
orders = random.poisson(1.0, VISITORS)
on_old_page = -3.0 + 1.2 * orders - 0.5 * (device == "phone")
bought = random.random(VISITORS) < expit(on_old_page + TRUE_LOG_ODDS_RATIO * (page == "new"))
visits = pl.DataFrame({"page": page, "device": device, "past_orders": orders, "bought": bought})
true_lift = (expit(on_old_page + TRUE_LOG_ODDS_RATIO) - expit(on_old_page)).mean()

alone = oddsmith.fit(visits, formula="bought ~ page", reference={"page": "old"})
adjusted = oddsmith.fit(visits, formula="bought ~ page + device + past_orders", reference={"page": "old"})

print(f"Truth: odds ratio {np.exp(TRUE_LOG_ODDS_RATIO):.2f}, lift {true_lift:.2%}")
for name, fit in (("Alone", alone), ("Adjusted", adjusted)):
    ratio = fit.odds_ratios(columns="page")["odds_ratio"].item()
    lift = fit.marginal_effects(columns="page").row(0, named=True)
    print(
        f"{name}: odds ratio {ratio:.2f},",
        "lift {estimate:.2%} ({ci_low:.2%} to {ci_high:.2%})".format(**lift),
    )

by_device = adjusted.compare(". + page:device")
print(f"Does the effect differ by device? p = {by_device['p_value'].item():.2f}")
