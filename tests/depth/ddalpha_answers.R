# Writes ddalpha_answers.json. Run it in this folder. The data are whole numbers, so that JSON holds them exactly.
library(ddalpha)
set.seed(1)
rows <- function(x) paste0("[", paste0("[", apply(x, 1, paste, collapse = ","), "]", collapse = ","), "]")
case <- function(n, d, draw) {
  data <- matrix(as.integer(round(1e4 * draw(n * d))), n)
  middle <- matrix(apply(data, 2, median), 6, d, byrow = TRUE)
  points <- rbind(data[1:4, ], round(middle + (data[5:10, ] - middle) * (1:6) / 8))
  counts <- round(n * depth.halfspace(points, data, exact = TRUE))
  sprintf('{"data":%s,"points":%s,"counts":[%s]}', rows(data), rows(points), paste(counts, collapse = ","))
}
cases <- c(case(150, 4, rnorm), case(80, 4, rexp), case(60, 5, rnorm), case(50, 5, rexp))
writeLines(paste0("[", paste(cases, collapse = ",\n"), "]"), "ddalpha_answers.json")
