"""Says which options found nothing to act on in this table. Those that could never act are refused in `options.py`."""

from oddsmith.findings import Finding
from oddsmith.model.fitted import FitResult


def unused_option_findings(fitted: FitResult) -> list[Finding]:
    recipe, variables = fitted.record.recipe, fitted.plan.variables
    categories = [name for name, variable in variables.items() if variable.role == "category"]
    findings = []
    if others := [name for name in recipe.categorical if name not in (*categories, *recipe.roles.values())]:
        findings.append(Finding("option_unused", "warning", others, variant="categorical"))
    if overruled := [name for name in recipe.text if name in recipe.exclude]:
        findings.append(Finding("option_unused", "info", overruled, variant="excluded"))
    if recipe.pool_rare and not categories:
        findings.append(Finding("option_unused", "info", variant="pool_rare"))
    if (recipe.auxiliary or recipe.imputations) and not fitted.imputed:
        findings.append(Finding("option_unused", "info", recipe.auxiliary, variant="imputation"))
    return findings
