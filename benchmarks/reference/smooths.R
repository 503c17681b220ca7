# Writes smooths.json: Rscript smooths.R DIAMONDS.csv > smooths.json
suppressMessages(library(mgcv))
rows <- "depth >= 56 & depth <= 67 & table >= 52 & table <= 65"
d <- subset(read.csv(commandArgs(TRUE)[1]), eval(parse(text = rows)))
cells <- aggregate(n ~ grade + depth + table, transform(d, n = 1), sum)
grid <- data.frame(depth = c(58, 60, 61.5, 63, 64.5, 61.5, 61.5), table = c(57, 57, 57, 57, 57, 55, 61))
as_list <- function(x) paste0("[", paste(round(x, 4), collapse = ", "), "]")
scores <- sapply(c(10, 20), function(k) {
  m <- gam(grade ~ s(depth, k = k) + s(table, k = k), family = ocat(R = 5), data = cells,
           weights = n, method = "REML")
  sprintf('"%d": %s', k, as_list(predict(m, grid, type = "response") %*% 1:5))
})
cat(sprintf('{\n  "rows": "%s",\n  "grid": {"depth": %s, "table": %s},\n  "expected_score": {\n    %s\n  }\n}\n',
            rows, as_list(grid$depth), as_list(grid$table), paste(scores, collapse = ",\n    ")))
