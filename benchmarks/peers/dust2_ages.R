# The reference model ages.toml in dust2, at its true parameters:
#
#     Rscript dust2_ages.R filter ages DATA_DIR PARTICLES REPLICATES CORES
#
# DATA_DIR holds the folder ages/. It prints one line of JSON, as pomp_models.R does.

compiled <- function() {
  script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
  flags <- tempfile()
  writeLines("CXX17FLAGS = -O3 -march=native -ffast-math", flags)
  Sys.setenv(R_MAKEVARS_USER = flags)
  dust2::dust_compile(sub("R$", "cpp", script), quiet = TRUE, debug = FALSE, cpp_std = "C++17")
}

main <- function(args) {
  read <- function(name, ...) read.csv(file.path(args[3], "ages", name), check.names = FALSE, ...)
  sizes <- as.integer(args[4:6])
  people <- read("people.csv")
  pars <- list(
    N = people$population,
    contacts = c(as.matrix(read("contacts.csv", row.names = 1)[people$age, people$age])),
    rho = seq(0.1, 0.4, length.out = 16), q = 0.04, seeds = 1e-4, k = 20
  )
  cases <- read("cases.csv")
  weeks <- unname(lapply(split(cases, cases$date), function(x) x$cases[match(people$age, x$age)]))
  data <- data.frame(
    time = 7 * seq_along(weeks),
    cases = I(weeks),
    log_choose = sapply(weeks, function(y) sum(lchoose(y + pars$k - 1, y)))
  )
  filter <- dust2::dust_filter_create(
    compiled(), 0, data, sizes[1], dt = 0.5, n_threads = sizes[3], seed = 1
  )
  dust2::dust_likelihood_run(filter, pars)
  times <- c()
  while (length(times) < 7 && sum(times) < 2) {
    spent <- system.time(logs <- replicate(sizes[2], dust2::dust_likelihood_run(filter, pars)))
    times <- c(times, spent[["elapsed"]])
  }
  cat(sprintf('{"seconds": %.3f, "replicates": [%s]}\n', median(times), toString(logs)))
}

main(commandArgs(trailingOnly = TRUE))
