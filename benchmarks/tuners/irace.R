# Runs irace with its defaults. Each call of the target is a line out and a line in.
suppressMessages(library(irace))
arguments <- commandArgs(trailingOnly = TRUE)
parameters <- readParameters(text = arguments[1])
input <- file("stdin", "r")
say <- function(...) {
  cat("doetune", ..., "\n", sep = "\t")
  flush(stdout())
}
settings <- function(configuration) {
  vapply(configuration[parameters$names], as.character, "")
}
runner <- function(experiment, scenario) {
  bound <- if (is.null(experiment$bound)) NA else experiment$bound
  say("run", experiment$instance, experiment$seed, bound, settings(experiment$configuration))
  answer <- scan(input, n = 2, quiet = TRUE)
  if (is.na(bound)) list(cost = answer[1]) else list(cost = answer[1], time = answer[2])
}
scenario <- list(
  parameters = parameters, targetRunner = runner, logFile = "", quiet = TRUE,
  instances = strsplit(arguments[2], " ")[[1]]
)
for (option in strsplit(arguments[-(1:2)], "=")) {
  scenario[[option[1]]] <- type.convert(option[2], as.is = TRUE)
}
say("best", settings(irace(scenario)[1, ]))
