"""German credit: whom to refuse, when a bad loan costs five times as much as a lost good one."""

import oddsmith
from oddsmith.data import GERMAN_CREDIT

fit = oddsmith.fit(GERMAN_CREDIT, target="creditability", event="bad")


def cost_of_an_applicant():
    """Every applicant is decided by a model that was fitted without them."""
    validation = fit.validate()
    measures = dict(validation.metrics.select("metric", "estimate").iter_rows())
    return 5 * 0.3 * (1 - measures["recall"]) + 1 * 0.7 * (1 - measures["specificity"])


cost_at_half = cost_of_an_applicant()
fit.set_threshold(costs={"fp": 1, "fn": 5})
cost_by_costs = cost_of_an_applicant()

print(fit.summary())
print(f"Cost of an applicant: {cost_at_half:.2f} at 0.5, {cost_by_costs:.2f} at {fit.threshold:.3f}")
fit.report("credit.html")
fit.save("credit.json")

model = oddsmith.load("credit.json")
applicant = oddsmith.read(GERMAN_CREDIT).row(1, named=True)
decision = model.predict(applicant)
reasons = model.reasons(applicant, toward="event").row(0)
print(decision, *reasons, sep="\n")
