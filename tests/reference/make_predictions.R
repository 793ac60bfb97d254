# Writes predictions.json: curves and predictions for fixed leaves, from R's survival package.
# Run from this folder:  Rscript make_predictions.R
library(survival)
library(jsonlite)
exact <- coxph.control(eps = 1e-11, iter.max = 100)

predictions <- function(fit, rows, times) {
  curves <- lapply(seq_len(nrow(rows)), function(i) survfit(fit, newdata = rows[i, ]))
  area <- function(curve, end) {
    knots <- c(0, curve$time[curve$time < end], end)
    sum(diff(knots) * c(1, curve$surv[curve$time < end]))
  }
  list(times = times,
       risk = unname(predict(fit, rows, type = "risk", reference = "zero") /
                       exp(weighted.mean(predict(fit, type = "lp", reference = "zero"),
                                         if (is.null(fit$weights)) rep(1, fit$n) else fit$weights))),
       survival = t(sapply(curves, function(curve) summary(curve, times, extend = TRUE)$surv)),
       rmst = t(sapply(curves, function(curve) sapply(times, area, curve = curve))))
}

kaplan_meier <- function(fit) {
  lapply(seq_along(fit$strata), function(k) with(fit[k], list(
    time = time, estimate = surv, lower = lower, upper = upper, at_risk = n.risk,
    median = unname(summary(fit)$table[k, c("median", "0.95LCL", "0.95UCL")]))))
}

mgus2 <- read.csv("data/mgus2.csv")
mgus2$leaf <- mgus2$hgb > 12.2
lung <- read.csv("data/lung.csv")
lung$leaf <- lung$ph_ecog > 1
veteran <- read.csv("data/veteran.csv")
veteran$leaf <- veteran$karno > 60
cox <- function(...) coxph(..., control = exact, model = TRUE)

writeLines(toJSON(list(
  delayed_entry = c(
    predictions(cox(Surv(entry, exit, death) ~ sex + leaf, mgus2), mgus2[1:4, ], c(600, 900)),
    list(curves = kaplan_meier(survfit(Surv(entry, exit, death) ~ leaf, mgus2)))),
  weights = c(
    predictions(coxph(Surv(quarter, status) ~ age + leaf, lung, weights = w, control = exact),
                lung[1:4, ], c(2, 6.5)),
    list(curves = kaplan_meier(survfit(Surv(quarter, status) ~ leaf, lung, weights = w)))),
  strata = predictions(
    cox(Surv(time, status) ~ age + factor(trt) * leaf + strata(celltype), veteran),
    veteran[c(1, 20, 50, 130), ], c(30, 150))
), digits = I(10), na = "null"), "predictions.json")
