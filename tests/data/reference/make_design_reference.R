# Values from R for ordinal outcomes, matched sets, surveys and random intercepts.
#   python -m tests.design_data FOLDER      writes the data sets
#   Rscript make_design_reference.R FOLDER  writes designs.json here
suppressMessages({library(ordinal); library(survival); library(survey); library(lme4); library(marginaleffects)})
options(survey.lonely.psu = "adjust", marginaleffects_numDeriv = list(method = "Richardson"))
folder <- commandArgs(TRUE)[1]

load_data <- function(name) {
  d <- read.csv(file.path(folder, paste0(name, ".csv")), na.strings = "")
  for (v in names(d)) if (is.character(d[[v]])) d[[v]] <- factor(d[[v]], sort(unique(d[[v]]), method = "radix"))
  d
}
figures <- function(estimate, covariance, ...) {
  list(name = names(estimate), estimate = I(unname(estimate)), std_error = I(unname(sqrt(diag(covariance)))), ...)
}

# Rao's test, with the score and the expected information of an equation for each cut by numerical derivatives.
score_test <- function(model, d, weights) {
  x <- model.matrix(model$terms, d)
  y <- as.integer(model$y)
  cuts <- length(model$alpha)
  chances <- function(b) { below <- cbind(0, plogis(x %*% matrix(b, ncol(x))), 1); c(below[, -1] - below[, -ncol(below)]) }
  start <- c(rbind(model$alpha, matrix(-model$beta, ncol(x) - 1, cuts)))
  p <- chances(start)
  scores <- numDeriv::jacobian(chances, start) / p
  score <- colSums(weights * scores[seq_along(y) + length(y) * (y - 1), ])
  information <- crossprod(scores * sqrt(p * weights))
  statistic <- function(columns) {
    free <- diag(length(start))[, rep(seq_len(ncol(x)) %in% c(1, columns), cuts)]
    shared <- do.call(rbind, rep(list(diag(ncol(x))[, -c(1, columns), drop = FALSE]), cuts))
    a <- cbind(free, shared)
    drop(t(score) %*% a %*% solve(t(a) %*% information %*% a, t(a) %*% score))
  }
  terms <- attr(x, "assign")
  c(statistic(2:ncol(x)), sapply(seq_len(max(terms)), function(term) statistic(which(terms == term))))
}

ordinal_case <- function(name, formula, effects = FALSE) {
  d <- load_data(name)
  d$y <- ordered(d$y)
  d$w <- if (is.null(d[["count"]])) 1 else d$count
  m <- do.call(clm, list(formula, data = d, weights = d$w, control = list(gradTol = 1e-10, relTol = 1e-12)))
  found <- figures(coef(m), vcov(m), log_likelihood = m$logLik, aic = AIC(m), ratio_tests = I(drop1(m, test = "Chisq")$LRT[-1]),
    score_tests = I(score_test(m, d, d$w)), first_rows = unname(predict(m, d[1:3, names(d) != "y"])$fit),
    profile = unname(confint(profile(m, nsteps = 30, max.steps = 200))))
  if (!effects) return(found)
  by_class <- avg_comparisons(m, variables = "contact")
  c(found, list(effects = by_class$estimate, effect_errors = by_class$std.error))
}

matched_case <- function(name, formula) {
  d <- load_data(name)
  m <- do.call(clogit, list(update(formula, ~ . + strata(set)), d, method = "exact", eps = 1e-13, toler.chol = 1e-14))
  counts <- concordance(y ~ predict(m) + strata(set), d)$count
  counts <- if (is.matrix(counts)) colSums(counts) else counts
  figures(coef(m), vcov(m), log_likelihood = m$loglik[2], null_log_likelihood = m$loglik[1],
    concordance = unname((counts[1] + counts[3] / 2) / sum(counts[1:3])))
}

survey_case <- function(name, formula, ids = ~1, strata = NULL, fpc = NULL, within = FALSE, ordered = FALSE) {
  design <- svydesign(ids, strata = strata, fpc = fpc, weights = ~weight, data = load_data(name), nest = TRUE)
  if (within) design <- subset(design, inside == 1)
  if (ordered) {
    m <- do.call(svyolr, list(update(formula, ordered(grade) ~ .), design, control = list(reltol = 1e-15, maxit = 5000)))
    return(figures(coef(m), vcov(m), df = degf(design)))
  }
  fit <- function(start) do.call(svyglm, list(formula, design, family = quasibinomial(), start = start, control = glm.control(1e-14, 100)))
  m <- fit(coef(fit(NULL)))
  figures(coef(m), vcov(m), df = degf(m$survey.design))
}

multilevel_case <- function(name, formula, nodes = 25) {
  d <- load_data(name)
  control <- glmerControl("bobyqa", optCtrl = list(rhoend = 1e-9), tolPwrss = 1e-10)
  m <- do.call(glmer, list(update(formula, ~ . + (1 | group)), d, binomial, control, nAGQ = nodes))
  sd <- unname(getME(m, "theta"))
  deviance <- getME(m, "devfun")
  at <- function(value) optim(fixef(m), function(b) deviance(c(value, b)), method = "BFGS", control = list(reltol = 1e-13, parscale = sqrt(diag(vcov(m)))))$value
  least <- at(sd)
  x <- getME(m, "X")
  groups <- length(unique(d$group))
  between <- sum(apply(x, 2, function(column) all(tapply(column, d$group, function(v) all(v == v[1])))))
  ratio <- qchisq(0.025, groups - between) / groups
  cuts <- if (groups < 40) c(qchisq(0.9, 1), groups * (ratio - 1 - log(ratio))) else rep(qchisq(0.95, 1), 2)
  limit <- function(ends, cut) uniroot(function(value) at(value) - least - cut, ends, tol = 1e-6)$root
  modes <- as.data.frame(ranef(m))
  modes <- modes[order(as.character(modes$grp), method = "radix")[1:5], ]
  figures(fixef(m), as.matrix(vcov(m)), sd = sd, statistic = at(0) - least, sd_low = limit(c(0, sd), cuts[1]), sd_high = limit(c(sd, 3 * sd), cuts[2]),
    groups = as.character(modes$grp), effects = modes$condval, effect_errors = modes$condsd)
}

cases <- list(
  wine = ordinal_case("wine", y ~ temp + contact, effects = TRUE),
  housing = ordinal_case("housing", y ~ Infl + Type + Cont),
  poverty = ordinal_case("poverty", y ~ age + gender + religion + country),
  infertility = matched_case("infertility", y ~ spontaneous + induced),
  retinopathy = matched_case("retinopathy", y ~ trt + risk),
  wheeze = matched_case("wheeze", y ~ age + age:smoke),
  districts = matched_case("districts", y ~ age + urban + livch),
  election = survey_case("election", y ~ gender + urban + importance, strata = ~stratum, fpc = ~population),
  election_women = survey_case("election", y ~ urban + importance, strata = ~stratum, fpc = ~population, within = TRUE),
  schools = survey_case("schools", y ~ gender + gcsescore, ~psu, ~stratum, ~population),
  schools_top = survey_case("schools", y ~ gender + gcsescore, ~psu, ~stratum, within = TRUE),
  schools_graded = survey_case("schools", y ~ gender + gcsescore, ~psu, ~stratum, ~population, ordered = TRUE),
  nhanes = survey_case("nhanes", y ~ agecat + RIAGENDR, ~psu, ~stratum),
  nhanes_older = survey_case("nhanes", y ~ RIAGENDR + race, ~psu, ~stratum, within = TRUE),
  herds = multilevel_case("herds", cbind(y, size - y) ~ period),
  contraception = multilevel_case("contraception", y ~ age + urban + livch),
  bacteria = multilevel_case("bacteria", y ~ trt + week),
  children = multilevel_case("children", y ~ age + smoke, nodes = 100)
)
jsonlite::write_json(cases, "designs.json", auto_unbox = TRUE, digits = 12)
