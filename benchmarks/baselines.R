# Times an R baseline, and prints its minimum duration in seconds and its split count.
# Trees are grown to depth 4, except for default_class and default_exp. The baselines coxph and
# screen grow no tree, and print the number of candidates instead of a split count.
#
# Usage: Rscript baselines.R TABLE.csv REPEAT_COUNT BASELINE
# BASELINE: mob, lmtree, glmtree, class, exp, default_class, default_exp, coxph or screen
suppressPackageStartupMessages({
  library(survival)
  library(partykit)
  library(rpart)
})
arguments <- commandArgs(trailingOnly = TRUE)
trial <- read.csv(arguments[1])
repeat_count <- as.integer(arguments[2])
baseline_name <- arguments[3]
candidate_names <- grep("^x", names(trial), value = TRUE)
candidate_terms <- paste(candidate_names, collapse = " + ")

build_formula <- function(prefix) as.formula(paste(prefix, candidate_terms))

# The node model of mob, with the signature that mob requires.
fit_cox_node <- function(y, x, start = NULL, weights = NULL, offset = NULL, ...,
                         estfun = FALSE, object = FALSE) {
  model <- suppressWarnings(coxph(y ~ x))
  list(coefficients = coef(model), objfun = -model$loglik[2],
       estfun = if (estfun) residuals(model, "score"), object = if (object) model)
}

# alpha = 1 disables early stopping. Each caller adds parm, to test only the treatment coefficient.
partykit_settings <- list(alpha = 1, bonferroni = FALSE, minsize = 20, maxdepth = 5)

grow_partykit_tree <- function(tree_function, prefix, ...) {
  formula <- build_formula(paste(prefix, "arm + z1 + z2 + z3 + z4 |"))
  width(suppressWarnings(tree_function(formula, trial, ...))) - 1
}

count_rpart_splits <- function(tree) sum(tree$frame$var != "<leaf>")

# Disables cross-validation, competitors and surrogates: the fastest configuration of rpart.
grow_rpart_tree <- function(prefix, method) {
  control <- rpart.control(minbucket = 20, minsplit = 40, cp = -1, maxdepth = 4, xval = 0,
                           maxcompete = 0, maxsurrogate = 0)
  count_rpart_splits(rpart(build_formula(prefix), trial, method = method, control = control))
}

grow_default_rpart_tree <- function(prefix, method) {
  count_rpart_splits(rpart(build_formula(prefix), trial, method = method))
}

cox_control <- coxph.control()

# Calls the low-level fitter of survival, which has no formula overhead.
fit_cox_matrix <- function(design, outcome) {
  coxph.fit(design, outcome, NULL, NULL, NULL, cox_control, NULL, "efron", NULL, resid = FALSE)
}

# Returns a function that fits each candidate's model with and without the treatment interaction.
create_interaction_baseline <- function() {
  base_design <- as.matrix(trial[intersect(c("arm", "z1", "z2", "z3", "z4"), names(trial))])
  candidates <- as.matrix(trial[candidate_names])
  outcome <- Surv(trial$time, trial$event)
  fit_candidate <- function(candidate) {
    c(fit_cox_matrix(cbind(base_design, candidate), outcome)$loglik,
      fit_cox_matrix(cbind(base_design, candidate, candidate * trial$arm), outcome)$loglik)
  }
  function() ncol(apply(candidates, 2, fit_candidate))
}

# Returns a function that fits each candidate with any covariates, on its non-missing rows.
create_screen_baseline <- function() {
  covariates <- as.matrix(trial[grep("^z", names(trial))])
  candidates <- as.matrix(trial[candidate_names]) + 0
  outcome <- Surv(trial$time, trial$event)
  fit_candidate <- function(candidate) {
    design <- cbind(candidate, covariates)
    if (!anyNA(candidate)) return(fit_cox_matrix(design, outcome)$var[1])
    is_observed <- !is.na(candidate)
    fit_cox_matrix(design[is_observed, , drop = FALSE], outcome[is_observed])$var[1]
  }
  function() length(apply(candidates, 2, fit_candidate))
}

run_baseline <- switch(baseline_name,
  mob = function() {
    control <- do.call(mob_control, c(partykit_settings, parm = 1))
    grow_partykit_tree(mob, "Surv(time, event) ~ 0 +", fit = fit_cox_node, control = control)
  },
  lmtree = function() {
    do.call(grow_partykit_tree, c(list(lmtree, "score ~", parm = 2), partykit_settings))
  },
  glmtree = function() {
    tree_arguments <- list(glmtree, "response ~", parm = 2, family = "binomial")
    do.call(grow_partykit_tree, c(tree_arguments, partykit_settings))
  },
  class = function() grow_rpart_tree("response ~", "class"),
  exp = function() grow_rpart_tree("Surv(time, event) ~", "exp"),
  default_class = function() grow_default_rpart_tree("response ~", "class"),
  default_exp = function() grow_default_rpart_tree("Surv(time, event) ~", "exp"),
  coxph = create_interaction_baseline(),
  screen = create_screen_baseline()
)
durations <- replicate(repeat_count, system.time(split_count <<- run_baseline())[["elapsed"]])
cat(min(durations), split_count, "\n")
