# Writes quantreg_answers.json. Run from this folder: Rscript quantreg_answers.R
suppressMessages({library(quantreg); library(splines)})

engel <- read.csv("../data/engel.csv")
engel$w <- rep_len(1:3, nrow(engel))
stars <- read.csv("../data/stars_cyg.csv")
hbk <- read.csv("../data/hbk.csv")
taus <- c(0.1, 0.25, 0.5, 0.75, 0.9)

numbers <- function(x) paste0("[", paste(ifelse(is.finite(x), sprintf("%.15g", x), "NaN"), collapse = ", "), "]")
rows <- function(x) paste0("[", paste(sapply(x, numbers), collapse = ", "), "]")
record <- function(fields, indent) {
  paste0("{\n", paste0(indent, '  "', names(fields), '": ', fields, collapse = ",\n"), "\n", indent, "}")
}
doubts <- function(work) tryCatch({work; FALSE}, warning = function(w) grepl("nonunique", conditionMessage(w)))

answers <- function(formula, data, weighted = FALSE) {
  data$w <- if (weighted) data$w else 1
  fits <- lapply(taus, function(tau) suppressWarnings(rq(formula, tau, data, weights = w)))
  errors <- function(se) rows(lapply(fits, function(fit) suppressWarnings(summary(fit, se = se))$coef[, 2]))
  test <- suppressWarnings(anova(fits[[2]], fits[[3]], fits[[4]]))$table
  record(list(
    coef = rows(lapply(fits, coef)),
    objective = numbers(sapply(fits, function(fit) sum(data$w * resid(fit) * (fit$tau - (resid(fit) < 0))))),
    doubtful = numbers(sapply(taus, function(tau) as.numeric(doubts(rq(formula, tau, data, weights = w))))),
    iid = errors("iid"), nid = errors("nid"), ker = errors("ker"),
    quartile_test = numbers(c(test$ndf, test$ddf, test$Tn, test$pvalue))
  ), "  ")
}

curve <- function(formula) {
  numbers(predict(rq(formula, 0.75, engel), data.frame(income = c(400, 700, 1000, 2000))))
}

writeLines(record(list(
  quantreg = paste0('"', packageVersion("quantreg"), '"'),
  taus = numbers(taus),
  engel = answers(foodexp ~ income, engel),
  weighted_engel = answers(foodexp ~ income, engel, weighted = TRUE),
  stars = answers(log_light ~ log_te, stars),
  hbk = answers(y ~ x1 + x2 + x3, hbk),
  curves = record(list(
    "bs(income, df=6)" = curve(foodexp ~ bs(income, df = 6)),
    "ns(income, df=4)" = curve(foodexp ~ ns(income, df = 4)),
    "poly(income, 3)" = curve(foodexp ~ poly(income, 3))
  ), "  ")
), ""), "quantreg_answers.json")
