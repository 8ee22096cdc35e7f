# Writes limits.json: bounds, penalty factors, offsets and soft labels on German credit. Run it in this folder.
library(glmnet)
library(jsonlite)

data <- read.csv("../../../src/oddsmith/data/german_credit.csv")
columns <- c("duration_in_month", "credit_amount", "age_in_years", "present_residence_since",
             "installment_rate_in_percentage_of_disposable_income")
x <- as.matrix(data[columns])
y <- as.numeric(data$creditability == "bad")
low <- c(-Inf, -Inf, 0, -0.5, -Inf)
high <- c(0.02, Inf, Inf, 0.5, Inf)
# They sum to the number of columns, as glmnet would rescale them to.
factors <- c(0.5, 0, 1, 2, 1.5)
prior <- (seq_along(y) %% 7 - 3) / 10

net <- function(...) as.numeric(coef(glmnet(x, y, "binomial", control = list(thresh = 1e-16, maxit = 1e7), ...)))
penalised <- function(alpha, ...) net(alpha = alpha, lambda = 0.01, penalty.factor = factors, ...)

# The bounds hold duration at 0.02 and age at 0, so the other errors are those of this fit.
face <- glm(y ~ x[, c(2, 4, 5)], binomial, offset = 0.02 * x[, 1], epsilon = 1e-14)

soft <- 0.7 * y + (seq_along(y) %% 11) * 0.03
quasi <- glm(soft ~ x, quasibinomial, epsilon = 1e-14)
bread <- summary(quasi)$cov.unscaled
meat <- crossprod(model.matrix(quasi) * (soft - fitted(quasi)))

# Held-out scores of a ridge on the soft labels, by fold. C = 0.01 is on the summed loss.
fold_scores <- sapply(0:2, function(fold) {
  out <- seq_along(y) %% 3 == fold
  ridge <- glmnet(x[!out, ], cbind(1 - soft, soft)[!out, ], "binomial", alpha = 0, lambda = 100 / sum(!out),
                  standardize = FALSE, control = list(thresh = 1e-16, maxit = 1e7))
  p <- as.numeric(predict(ridge, x[out, ], type = "response"))
  s <- soft[out]
  c(mean(s * log(p) + (1 - s) * log(1 - p)), mean(ifelse(p > 0.5, s, 1 - s)), -mean(s * (1 - p)^2 + (1 - s) * p^2))
})

write_json(list(
  columns = columns,
  bounded = net(lambda = 0, lower.limits = low, upper.limits = high),
  bounded_offset = net(lambda = 0, lower.limits = low, upper.limits = high, offset = prior),
  free_errors = unname(sqrt(diag(vcov(face)))),
  factors = lapply(list(ridge = 0, elasticnet = 0.5, lasso = 1), penalised),
  factors_bounded = lapply(list(ridge = 0, elasticnet = 0.5, lasso = 1), penalised, lower.limits = low, upper.limits = high),
  soft_folds = list(neg_log_loss = fold_scores[1, ], accuracy = fold_scores[2, ], neg_brier_score = fold_scores[3, ]),
  soft = unname(coef(quasi)),
  soft_errors = unname(sqrt(diag(bread %*% meat %*% bread)))
), "limits.json", digits = 12, pretty = TRUE)
