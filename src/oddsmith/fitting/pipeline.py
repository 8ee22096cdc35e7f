"""Runs every step of a recipe that learns from rows. Validation calls this again on each resample."""

from oddsmith.design.learning import learn_design
from oddsmith.design.sample import Sample
from oddsmith.design.variables import is_missing
from oddsmith.fitting.impute.imputation import fit_imputed
from oddsmith.fitting.job import Job
from oddsmith.fitting.recording import fit_design, with_findings
from oddsmith.fitting.selection import fit_selected
from oddsmith.model.fitted import FitResult


def fit_sample(job: Job, sample: Sample) -> FitResult:
    plan = job.plan
    if job.procedure:
        return job.procedure(job, sample)
    design, findings = learn_design(plan, sample.column_stats(plan.variables, plan.terms), sample)
    if any(own.had_gaps and is_missing(sample.columns[name]).any() for name, own in design.variables.items()):
        fit = fit_imputed
    else:
        fit = fit_selected if job.recipe.select else fit_design
    return with_findings(fit(job, design, sample), findings)
