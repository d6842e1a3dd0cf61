# The benchmark models in pomp, as C snippets.
#
#   Rscript pomp_models.R filter MODEL DATA_DIR PARTICLES REPLICATES CORES
#   Rscript pomp_models.R pmcmc sir DATA_DIR PARTICLES ITERATIONS CORES OUT.csv
#
# DATA_DIR holds the folders sir/, london/ and consett/, or MODEL.csv for a model of shapes.py.
# Each command prints one line of JSON. Its `seconds` leave out compiling and loading.

suppressPackageStartupMessages(library(pomp))
script <- sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "pomp_shapes.R"))

# Nothing reads the recovered, so no model here spends time on counting them.
sir_model <- function(file, population, infectives, density) {
  counts <- read.csv(file)
  pomp(
    counts, times = names(counts)[1], t0 = 0,
    rinit = Csnippet("S = N - I0; I = I0; infected = 0;"),
    rprocess = euler(Csnippet("
      double infection = rbinom(S, -expm1(-Beta * I / N * dt));
      double recovery = rbinom(I, -expm1(-Gamma * dt));
      S -= infection;
      I += infection - recovery;
      infected += infection;
    "), delta.t = 0.1),
    dmeasure = Csnippet(density),
    dprior = Csnippet("
      lik = dunif(Beta, 0.5, 5, 1) + dunif(Gamma, 0.2, 3, 1);
      if (!give_log) lik = exp(lik);
    "),
    statenames = c("S", "I", "infected"), accumvars = "infected",
    paramnames = c("Beta", "Gamma", "rho", "N", "I0"),
    params = c(Beta = 2, Gamma = 1, rho = 0.5, N = population, I0 = infectives)
  )
}

consett_model <- function(file) {
  pomp(
    read.csv(file), times = "week", t0 = 0,
    rinit = Csnippet("S = nearbyint(eta * N); I = 1; recovered = 0;"),
    rprocess = euler(Csnippet("
      double infection = rbinom(S, -expm1(-Beta * I / N * dt));
      double recovery = rbinom(I, -expm1(-2 * dt));
      S -= infection;
      I += infection - recovery;
      recovered += recovery;
    "), delta.t = 1 / 7),
    dmeasure = Csnippet("lik = dnbinom_mu(cases, 10, rho * recovered, give_log);"),
    statenames = c("S", "I", "recovered"), accumvars = "recovered",
    paramnames = c("Beta", "eta", "rho", "N"),
    params = c(Beta = 3.629251, eta = 0.6125641, rho = 0.0556942, N = 38000)
  )
}

london_step <- "
  double phase = t - floor(t), day = 365.25 * phase;
  int in_term = (7 <= day && day <= 100) || (115 <= day && day <= 199) ||
    (252 <= day && day <= 300) || (308 <= day && day <= 356);
  double season = in_term ? 1 + amplitude * 0.2411 / 0.7589 : 1 - amplitude;
  double contact = R0 * season * -expm1(-(Gamma + mu) * dt) / dt;
  double noise = rgammawn(noise_sd, dt) / dt;
  double school_entry = fabs(phase - 251.0 / 365) < dt / 2 ? cohort * birthrate : 0;

  double s_rates[] = {contact * pow(I + iota, alpha) / pop * noise, mu};
  double e_rates[] = {sigma, mu}, i_rates[] = {Gamma, mu};
  double from_s[2], from_e[2], from_i[2];
  reulermultinom(2, S, s_rates, dt, from_s);
  reulermultinom(2, E, e_rates, dt, from_e);
  reulermultinom(2, I, i_rates, dt, from_i);

  S += rpois((1 - cohort) * birthrate * dt + school_entry) - from_s[0] - from_s[1];
  E += from_s[0] - from_e[0] - from_e[1];
  I += from_e[0] - from_i[0] - from_i[1];
  recovered += from_i[0];
"

# The difference is taken in the nearer tail, where it keeps its digits.
london_density <- "
  double expected = rho * recovered;
  double spread = sqrt(expected * (1 - rho + psi * psi * expected));
  double gap = fabs(cases - expected);
  lik = cases > 0
    ? pnorm(0.5 - gap, 0, spread, 1, 0) - pnorm(-0.5 - gap, 0, spread, 1, 0)
    : pnorm(0.5, expected, spread, 1, 0);
  if (give_log) lik = log(lik);
"

london_model <- function(folder) {
  cases <- read.csv(file.path(folder, "cases.csv"))
  values <- c(
    R0 = 56.8, mu = 0.02, sigma = 28.9, Gamma = 30.4, alpha = 0.976, iota = 2.9, rho = 0.488,
    noise_sd = 0.0878, psi = 0.116, cohort = 0.557, amplitude = 0.554,
    S_0 = 0.0297, E_0 = 5.17e-5, I_0 = 5.14e-5, R_0 = 0.97
  )
  pomp(
    cases, times = "time", t0 = 2 * cases$time[1] - cases$time[2],
    covar = covariate_table(read.csv(file.path(folder, "covariates.csv")), times = "time"),
    rinit = Csnippet("
      double people = pop / (S_0 + E_0 + I_0 + R_0);
      S = nearbyint(people * S_0);
      E = nearbyint(people * E_0);
      I = nearbyint(people * I_0);
      recovered = 0;
    "),
    rprocess = euler(Csnippet(london_step), delta.t = 1 / 365.25),
    dmeasure = Csnippet(london_density),
    statenames = c("S", "E", "I", "recovered"), accumvars = "recovered",
    paramnames = names(values), params = values
  )
}

build <- function(name, data_dir) {
  file <- file.path(data_dir, paste0(name, ".csv"))
  switch(name,
    sir = sir_model(
      file.path(data_dir, "sir", "reports.csv"), 1000, 10,
      "lik = dbinom(reports, infected, rho, give_log);"
    ),
    sir_large = sir_model(
      file.path(data_dir, "sir", "reports_large.csv"), 1e6, 100,
      "lik = dnbinom_mu(reports, 20, rho * infected + 1e-6, give_log);"
    ),
    london_measles = london_model(file.path(data_dir, "london")),
    consett = consett_model(file.path(data_dir, "consett", "cases.csv")),
    erlang = erlang_model(file),
    ages = ages_model(file),
    nation = sir_model(
      file, 3e8, 1000, "lik = dnbinom_mu(cases, 20, rho * infected + 0.1, give_log);"
    ),
    ricker = ricker_model(file),
    linear_5000 = linear_model(file),
    stop("there is no model ", name)
  )
}

# Each job seeds R's default generator, which is faster than the one with parallel streams.
timed_jobs <- function(count, cores, job) {
  seeded <- function(i) {
    set.seed(i)
    job()
  }
  seconds <- system.time(
    results <- parallel::mclapply(seq_len(count), seeded, mc.cores = cores)
  )[["elapsed"]]
  for (result in results) if (inherits(result, "try-error")) stop(result)
  list(results = results, seconds = seconds)
}

run_filters <- function(model, particles, replicates, cores) {
  times <- c()
  while (length(times) < 7 && sum(times) < 2) {
    run <- timed_jobs(replicates, cores, function() logLik(pfilter(model, Np = particles)))
    times <- c(times, run$seconds)
  }
  cat(sprintf('{"seconds": %.3f, "replicates": [%s]}\n', median(times), toString(run$results)))
}

# pomp is given what epinfer has to find for itself: a start at the posterior mean, and the
# posterior's covariance, at the scale 2.56 / sqrt(dimension) that suits a noisy likelihood.
run_chains <- function(model, data_dir, particles, iterations, cores, out) {
  posterior <- read.csv(file.path(data_dir, "sir", "reference_posterior.csv"))
  posterior <- data.frame(Beta = posterior$beta, Gamma = posterior$gamma)
  coef(model, names(posterior)) <- unname(colMeans(posterior))
  proposal <- mvn_rw(cov(posterior) * 2.56^2 / 2)
  chain <- function(length) pmcmc(model, Nmcmc = length, Np = particles, proposal = proposal)
  chain(5)
  run <- timed_jobs(cores, cores, function() traces(chain(iterations), names(posterior))[-1, ])
  draws <- do.call(rbind, run$results)
  write.csv(
    data.frame(
      chain = rep(seq_len(cores) - 1, each = iterations),
      beta = draws[, "Beta"], gamma = draws[, "Gamma"]
    ),
    out, row.names = FALSE, quote = FALSE
  )
  cat(sprintf('{"seconds": %.3f}\n', run$seconds))
}

main <- function(args) {
  filtering <- length(args) == 6 && args[1] == "filter"
  if (!filtering && !(length(args) == 7 && args[1] == "pmcmc" && args[2] == "sir")) {
    stop("see the top of this script for its two commands")
  }
  sizes <- as.integer(args[4:6])
  model <- build(args[2], args[3])
  # Loads the compiled code and R's methods before the clock starts.
  suppressWarnings(pfilter(model, Np = 20))
  if (filtering) {
    run_filters(model, sizes[1], sizes[2], sizes[3])
  } else {
    run_chains(model, args[3], sizes[1], sizes[2], sizes[3], args[7])
  }
}

main(commandArgs(trailingOnly = TRUE))
