# Updating a model of MASS's Pima.tr on Pima.te. Run from this folder: Rscript pima_update.R
tight <- glm.control(epsilon = 1e-14, maxit = 100)
logit <- function(formula, data, ...) {
  args <- list(formula = formula, family = binomial(), data = data, control = tight, ...)
  do.call(glm, c(args, list(start = coef(do.call(glm, args)))))
}
prepare <- function(d) transform(d, y = as.integer(type == "Yes"), older = ifelse(age >= 35, "yes", "no"))
old <- prepare(MASS::Pima.tr)
new <- prepare(MASS::Pima.te)
formula <- y ~ glu + bmi + log(ped) + older
first <- logit(formula, old)
X <- model.matrix(formula, new)

line <- function(beta, method, data = new) {
  data$lp <- drop(X %*% beta)
  logit(if (method == "intercept") y ~ offset(lp) else y ~ lp, data)
}
combine <- function(beta, ab) c(ab[1], rep(0, length(beta) - 1)) + beta * (if (length(ab) > 1) ab[2] else 1)
jacobian <- function(f, x) sapply(seq_along(x), function(i) {
  h <- replace(0 * x, i, 1e-5 * abs(x[i]))
  (f(x + h) - f(x - h)) / (2 * h[i])
})

case <- function(method) {
  beta <- coef(first)
  fit <- line(beta, method)
  # The delta method, by differences. Outcomes at their fitted values give the expected derivative.
  expected <- transform(new, y = fitted(fit))
  by_old <- jacobian(function(b) combine(b, coef(suppressWarnings(line(b, method, expected)))), beta)
  by_new <- jacobian(function(ab) combine(beta, ab), coef(fit))
  # Goodman's variance of a product, the slope times the old coefficients, has the product of their variances too.
  further <- if (method == "slope") vcov(fit)[2, 2] / coef(fit)[[2]]^2 else 0
  covariance <- (1 + further) * by_old %*% vcov(first) %*% t(by_old) + by_new %*% vcov(fit) %*% t(by_new)
  data <- transform(new, lp = drop(X %*% beta), w = 1 + npreg %% 3)
  design <- survey::svydesign(~1, weights = ~w, data = data)
  weighted <- survey::svyglm(formula(fit), design, family = quasibinomial(), control = tight)
  lapply(list(
    line = coef(fit), line_errors = sqrt(diag(vcov(fit))), log_likelihood = as.numeric(logLik(fit)),
    coefficients = combine(beta, coef(fit)), errors = sqrt(diag(covariance)), probabilities = head(fitted(fit), 10),
    weighted_line = coef(weighted), weighted_errors = sqrt(diag(vcov(weighted)))
  ), unname)
}
values <- list(
  original = unname(coef(first)), intercept = case("intercept"), slope = case("slope"),
  refit = unname(coef(logit(formula, new)))
)
jsonlite::write_json(values, "pima_update.json", digits = NA, pretty = TRUE)
