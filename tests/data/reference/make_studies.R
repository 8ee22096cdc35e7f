# Reference values for tests/studies. Run from this folder: Rscript make_studies.R
# It needs MASS, rms, survey, marginaleffects, mice, mitml, pROC, pmsampsize and jsonlite, and writes studies.json.

suppressMessages({library(rms); library(survey); library(marginaleffects); library(mice); library(pROC)})
options(marginaleffects_safe = FALSE)
tight <- glm.control(epsilon = 1e-14, maxit = 100)

# The same columns as `pima` in tests/studies/samples.py. The weights and clusters are made up.
pima <- function(d) {
  row <- seq_len(nrow(d))
  d$y <- as.integer(d$type == "Yes")
  d$parity <- factor(ifelse(d$npreg == 0, "a none", ifelse(d$npreg < 4, "b few", "c many")))
  d$older <- as.integer(d$age > 30)
  d$w <- 1 + row %% 3 + d$y
  d$untied <- d$ped + row / 1e7 # svyranktest ranks weighted ties by the order of their rows.
  d$site <- row %% 40
  d
}
d <- pima(MASS::Pima.te)
logit <- function(f, data = d) {
  first <- glm(f, binomial, data, control = tight)
  glm(f, binomial, data, control = tight, start = coef(first))
}
design <- svydesign(~site, weights = ~w, data = d)
survey_logit <- function(f, des = design) {
  first <- svyglm(f, des, family = quasibinomial, control = tight)
  do.call(svyglm, list(f, des, family = quasibinomial, control = tight, start = coef(first)))
}
ratio <- function(fit, weights, critical = qnorm(0.975)) {
  b <- coef(fit)[names(weights)]
  se <- sqrt(drop(weights %*% vcov(fit)[names(weights), names(weights)] %*% weights))
  unname(exp(sum(weights * b) + c(0, -1, 1) * critical * se))
}
wald_p <- function(fit, pattern) {
  k <- grep(pattern, names(coef(fit)))
  pchisq(drop(coef(fit)[k] %*% solve(vcov(fit)[k, k], coef(fit)[k])), length(k), lower.tail = FALSE)
}
test <- function(t) unname(c(if (is.null(t$statistic)) NA else t$statistic, t$p.value))
smd <- function(x, g) abs(diff(tapply(x, g, mean))) / sqrt(mean(tapply(x, g, var)))
out <- list()

small <- d[1:40, ]
out$table_one <- list(
  welch = test(t.test(bp ~ y, d)), anova = test(oneway.test(bp ~ parity, d)),
  mann_whitney = wilcox.test(ped ~ y, d, exact = FALSE, correct = FALSE)$p.value,
  kruskal = test(kruskal.test(ped ~ parity, d)), chi_square = test(chisq.test(d$parity, d$y, correct = FALSE)),
  fisher = fisher.test(small$parity, small$y)$p.value,
  fisher_three = fisher.test(small$parity, cut(small$bp, c(0, 65, 75, 200)))$p.value,
  smd = unname(smd(d$bp, d$y)), mean_sd = c(mean(d$bp[d$y == 1]), sd(d$bp[d$y == 1])),
  quartiles = unname(quantile(d$glu[d$y == 1], c(0.5, 0.25, 0.75))))
events <- subset(design, y == 1)
out$survey_table_one <- list(
  mean = svyttest(bp ~ y, design)$p.value, rank = svyranktest(untied ~ y, design)$p.value,
  anova = drop(regTermTest(svyglm(bp ~ parity, design), ~parity)$p),
  rao_scott = test(svychisq(~parity + y, design)),
  no_clusters = test(svychisq(~parity + y, svydesign(~1, weights = ~w, data = d))),
  mean_sd = unname(c(coef(svymean(~bp, events)), sqrt(coef(svyvar(~bp, events))))),
  quartiles = unname(coef(svyquantile(~glu, events, c(0.5, 0.25, 0.75), ci = FALSE))),
  share = unname(100 * coef(svymean(~older, events))))

d$region <- d$site %% 4
stratified <- subset(svydesign(~site, strata = ~region, weights = ~w, data = d), older == 1)
out$stratified_table_one <- list(mean = svyttest(bp ~ y, stratified)$p.value,
                                 rao_scott = test(svychisq(~parity + y, stratified)))

full <- y ~ glu + bmi + age + parity
out$adjusted <- lapply(list(y ~ bmi, y ~ bmi + age, full), function(f) ratio(logit(f), c(bmi = 5)))
out$survey_adjusted <- ratio(survey_logit(y ~ bmi + age), c(bmi = 1), qt(0.975, 39))
out$coefficients <- lapply(list(crude = logit(y ~ parity), adjusted = logit(full)),
                           function(fit) unname(coef(summary(fit))["parityc many", ]))

d$quartile <- cut(d$bmi, quantile(d$bmi), include.lowest = TRUE, labels = 1:4)
d$median <- ave(d$bmi, d$quartile, FUN = median)
out$trend <- list(
  top = ratio(logit(y ~ quartile + glu + age + parity), c(quartile4 = 1)),
  p = wald_p(logit(y ~ median + glu + age + parity), "median"),
  rows = as.vector(table(d$quartile)), events = as.vector(tapply(d$y, d$quartile, sum)))

by_parity <- logit(y ~ bmi * parity + glu + age)
by_age <- logit(y ~ bmi * older + glu + age + parity)
out$subgroups <- list(
  many = ratio(by_parity, c(bmi = 1, "bmi:parityc many" = 1)), p_parity = wald_p(by_parity, ":"),
  older = ratio(by_age, c(bmi = 1, "bmi:older" = 1)), p_age = wald_p(by_age, ":"))

curve <- lrm(y ~ rcs(bmi, 4) + glu + age + parity, d, eps = 1e-12)
held <- list(glu = 100, age = 30, parity = "a none")
at_knot <- contrast(curve, c(list(bmi = curve$Design$parms$bmi[4]), held), c(list(bmi = 25), held))
out$dose_response <- list(
  knots = curve$Design$parms$bmi, p = unname(anova(curve)[1:2, "P"]), wald = unname(anova(curve)[1, 1]),
  last_knot = unname(exp(c(at_knot$Contrast, at_knot$Lower, at_knot$Upper))))
knots <- function(x, count) rcspline.eval(x, nk = count, knots.only = TRUE)
out$knots <- list(three = knots(d$bmi, 3), seven = knots(d$bmi, 7), few_rows = knots(d$bmi[1:60], 4),
                  floor = knots(pmax(d$ped, 0.25), 4), ceiling = knots(pmin(d$ped, 0.8), 5))

standardised <- function(fit, variables, ...) {
  figures <- function(comparison) {
    found <- avg_comparisons(fit, variables = variables, comparison = comparison, ...)
    c(found$estimate[1], found$std.error[1])
  }
  c(figures("lnratio"), figures("difference"))
}
out$risk_ratios <- list(
  flag = standardised(logit(y ~ older * glu + bmi), "older"),
  number = standardised(logit(y ~ older * glu + bmi), list(bmi = 5)),
  survey = sapply(c("log(b2 / b1) = 0", "b2 - b1 = 0"), USE.NAMES = FALSE, function(hypothesis) {
    # With weights, the log ratio of avg_comparisons is not that of the two weighted means.
    found <- avg_predictions(survey_logit(y ~ older + glu + bmi), variables = "older", wts = "w", newdata = d,
                             hypothesis = hypothesis)
    c(found$estimate, found$std.error)
  }) |> c())

gappy <- pima(MASS::Pima.tr2)[c("y", "older", "glu", "bp", "skin")]
sets <- complete(mice(gappy, m = 5, seed = 1, printFlag = FALSE), "all")
pooled <- function(f) lapply(sets, function(set) logit(f, set))
limits <- function(fits, term) {
  row <- summary(pool(as.mira(fits)), conf.int = TRUE)
  unlist(row[row$term == term, c("estimate", "2.5 %", "97.5 %")], use.names = FALSE)
}
by_set <- sapply(pooled(y ~ older + glu + bp + skin), standardised, variables = "older")
scalar <- pool.scalar(by_set[1, ], by_set[2, ]^2, n = 300, k = 5)
skin_knots <- knots(gappy$skin, 4)
bent <- pooled(y ~ rcs(skin, skin_knots) + older + glu + bp)
out$imputed <- list(
  bp = unname(lapply(sets, function(set) set$bp[is.na(gappy$bp)])),
  skin = unname(lapply(sets, function(set) set$skin[is.na(gappy$skin)])),
  adjusted = exp(limits(pooled(y ~ skin + bp), "skin")),
  risk_ratio = exp(scalar$qbar + c(0, -1, 1) * qt(0.975, scalar$df) * sqrt(scalar$t)),
  p_overall = unname(D1(as.mira(bent), as.mira(pooled(y ~ older + glu + bp)))$result[1, 4]))

train <- pima(MASS::Pima.tr)
new <- predict(logit(y ~ glu + bmi + ped + age, train), d, type = "response")
old <- predict(logit(y ~ bmi + age, train), d, type = "response")
improvement <- improveProb(old, new, d$y)
banded <- improveProb(findInterval(old, c(0.2, 0.5)) / 2, findInterval(new, c(0.2, 0.5)) / 2, d$y)
at <- coords(roc(d$y, new, quiet = TRUE), 0.3, ret = c("tp", "fp", "fn", "tn"))
simel <- function(a, b) {
  exp(log(a / sum(d$y) / (b / sum(1 - d$y))) +
        c(0, -1, 1) * qnorm(0.975) * sqrt(1 / a - 1 / sum(d$y) + 1 / b - 1 / sum(1 - d$y)))
}
oe <- svyratio(~y, ~new, svydesign(~site, weights = ~w, data = cbind(d, new)))
out$performance <- list(
  ici = unname(val.prob(new, d$y, pl = FALSE)["Eavg"]), oe = sum(d$y) / sum(new),
  survey_oe = unname(c(coef(oe), SE(oe))), positive_lr = simel(at$tp, at$fp), negative_lr = simel(at$fn, at$tn),
  nri = with(improvement, c(nri, se.nri)), idi = with(improvement, c(idi, se.idi)),
  banded = with(banded, c(nri, se.nri)))
set.seed(1)
model <- lrm(y ~ glu + bmi + ped + age + bp + skin + npreg, train, x = TRUE, y = TRUE)
corrected <- rms::calibrate(model, B = 2000, predy = c(0.1, 0.3, 0.5, 0.7, 0.85))
out$bootstrap <- list(curve = unname(corrected[, "calibrated.corrected"]),
                      apparent = unname(corrected[, "calibrated.orig"]),
                      slope = validate(model, B = 2000)["Slope", "index.corrected"])

riley <- function(...) {
  capture.output(found <- pmsampsize::pmsampsize(type = "b", ...))
  unname(found$results_table[, 1])
}
out$sample_size <- list(r2 = riley(csrsquared = 0.12, parameters = 15, prevalence = 0.08),
                        auc = riley(cstatistic = 0.8, parameters = 20, prevalence = 0.2))
jsonlite::write_json(out, "studies.json", digits = NA, auto_unbox = TRUE, na = "null", pretty = TRUE)
