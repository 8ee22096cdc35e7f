# Values from R for the four study designs after imputation, and for a profile interval among few groups.
#   python -m tests.design_data FOLDER    writes the data sets
#   Rscript make_designs_pooled.R FOLDER  writes designs_pooled.json here
suppressMessages({library(ordinal); library(survival); library(survey); library(lme4)})
options(survey.lonely.psu = "adjust")
load_data <- function(name) read.csv(file.path(commandArgs(TRUE)[1], paste0(name, ".csv")), na.strings = "")
exactly <- glmerControl("bobyqa", optCtrl = list(rhoend = 1e-9), tolPwrss = 1e-10)

# Every seventh value is missing, and each set fills them all with one number. `model` gives estimates, covariance and df.
pooled <- function(d, column, fills, model) {
  fits <- lapply(fills, function(fill) { d[seq(1, nrow(d), 7), column] <- fill; model(d) })
  df <- rep_len(fits[[1]][[3]], length(fits[[1]][[1]]))
  rules <- lapply(seq_along(df), function(j) mice::pool.scalar(
    sapply(fits, function(fit) fit[[1]][[j]]), sapply(fits, function(fit) fit[[2]][j, j]), df[j], 0))
  list(estimate = sapply(rules, `[[`, "qbar"), std_error = sqrt(sapply(rules, `[[`, "t")), df = sapply(rules, `[[`, "df"))
}

herds <- transform(load_data("herds"), odd = group %% 2)
m <- glmer(cbind(y, size - y) ~ odd + (1 | group), herds, binomial, exactly, nAGQ = 25)
deviance <- getME(m, "devfun")
at <- function(slope) optim(c(getME(m, "theta"), fixef(m)[1]), function(b) deviance(c(abs(b[1]), b[2], slope)), control = list(reltol = 1e-14))$value
slope <- unname(fixef(m)[2])
limit <- function(ends) uniroot(function(value) at(value) - at(slope) - 15 * log1p(qf(0.95, 1, 13) / 13), slope + ends, tol = 1e-7)$root

cases <- list(
  ordinal = pooled(load_data("poverty"), "age", c(20, 45, 80), function(d) {
    m <- clm(ordered(y) ~ age + gender, data = d, control = list(gradTol = 1e-10))
    list(coef(m), vcov(m), nrow(d) - 4)
  }),
  matched = pooled(load_data("infertility"), "induced", c(0, 1, 2), function(d) {
    m <- clogit(y ~ spontaneous + induced + strata(set), d, eps = 1e-13, toler.chol = 1e-14)
    list(coef(m), vcov(m), nrow(d) - 2)
  }),
  survey = pooled(load_data("schools"), "gcsescore", c(5, 6, 7), function(d) {
    design <- svydesign(~psu, strata = ~stratum, fpc = ~population, weights = ~weight, data = d, nest = TRUE)
    m <- svyglm(y ~ gender + gcsescore, design, family = quasibinomial(), control = glm.control(1e-14, 100))
    list(coef(m), vcov(m), degf(design))
  }),
  multilevel = pooled(subset(load_data("contraception"), group <= 20), "age", c(-10, 0, 15), function(d) {
    m <- glmer(y ~ age + urban + (1 | group), d, binomial, exactly, nAGQ = 25)
    between <- uniroot(function(df) qt(0.975, df) - qt(0.975, 19) * sqrt(20 / 19), c(1, 19), tol = 1e-10)$root
    list(fixef(m), as.matrix(vcov(m)), c(between, rep(nrow(d) - 20 - 2, 2)))
  }),
  herds_profile = c(limit(c(-3, 0)), limit(c(0, 3)))
)
jsonlite::write_json(cases, "designs_pooled.json", digits = 12)
