# Writes anova_answers.json and anova_panel.csv. Run from this folder: Rscript anova_answers.R
suppressMessages({library(quantreg); library(splines)})
options(warn = -1)

engel <- read.csv("../data/engel.csv")
engel$w <- rep_len(1:3, nrow(engel))
hbk <- read.csv("../data/hbk.csv")
# 41 rows a firm, so that no fit, at these levels or beside them, has a choice of solutions.
set.seed(1)
panel <- data.frame(firm = rep(1:35, each = 41), a = rnorm(1435), b = runif(1435), c = rnorm(1435))
panel$y <- rnorm(35)[panel$firm] + panel$a + 0.1 * panel$c + (1 + panel$b) * rnorm(1435)
panel <- round(panel, 5)
write.csv(panel, "anova_panel.csv", row.names = FALSE, quote = FALSE)

numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
compared <- function(larger, smaller, data, se = "nid", weighted = FALSE) {
  data$w <- if (weighted) data$w else 1
  levels <- sapply(c(0.25, 0.5, 0.75), function(tau) {
    test <- anova(rq(larger, tau, data, weights = w), rq(smaller, tau, data, weights = w), se = se)$table
    numbers(c(test$ndf, test$ddf, test$Tn, test$pvalue))
  })
  paste0("[", paste(levels, collapse = ", "), "]")
}
errors <- function(se) numbers(summary(rq(y ~ a + b + c + factor(firm), 0.5, panel), se = se)$coef[, 2])

fields <- list(
  hbk = compared(y ~ x1 + x2 + x3, y ~ x1, hbk),
  hbk_ker = compared(y ~ x1 + x2 + x3, y ~ x1, hbk, "ker"),
  spline = compared(foodexp ~ ns(income, df = 3), foodexp ~ 1, engel),
  weighted = compared(foodexp ~ income + log(income) + sqrt(income), foodexp ~ income, engel, weighted = TRUE),
  slopes = compared(y ~ a + b + c + factor(firm), y ~ a + factor(firm), panel),
  firms = compared(y ~ a + b + c + factor(firm), y ~ a + b + c, panel),
  panel_nid = errors("nid"), panel_ker = errors("ker")
)
writeLines(paste0("{\n", paste0('  "', names(fields), '": ', fields, collapse = ",\n"), "\n}"), "anova_answers.json")
