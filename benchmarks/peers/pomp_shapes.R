# The models of shapes.py in pomp, for pomp_models.R. Each reads its own file of data.

# As in epinfer, every flow reads the states as they were at the start of the step.
erlang_model <- function(file) {
  sums <- c("onsets", "admitted", "died")
  pomp(
    read.csv(file), times = "time", t0 = 0,
    rinit = Csnippet("
      S = 1e6 - 50;
      E1 = E2 = I1 = I2 = I3 = 10;
      H = R = onsets = admitted = died = 0;
    "),
    rprocess = euler(Csnippet("
      double force = R0 / 5 * (1 + 0.2 * cos(M_2PI * t / 365)) * (I1 + I2 + I3 + 1) / 1e6;
      double latent = -expm1(-dt * 2 / 3), infectious = -expm1(-0.6 * dt);
      double infection = rbinom(S, -expm1(-force * dt)), waning = rbinom(R, -expm1(-dt / 200));
      double e1 = rbinom(E1, latent), e2 = rbinom(E2, latent);
      double i1 = rbinom(I1, infectious), i2 = rbinom(I2, infectious), i3 = rbinom(I3, infectious);
      double admission = rbinom(i3, h), out = rbinom(H, -expm1(-0.1 * dt)), death = rbinom(out, 0.1);
      S += waning - infection;
      E1 += infection - e1;
      E2 += e1 - e2;
      I1 += e2 - i1;
      I2 += i1 - i2;
      I3 += i2 - i3;
      H += admission - out;
      R += i3 - admission + out - death - waning;
      onsets += e2;
      admitted += admission;
      died += death;
    "), delta.t = 0.5),
    dmeasure = Csnippet("
      lik = dnbinom_mu(cases, 20, rho * onsets + 0.1, 1) +
        dnbinom_mu(admissions, 20, admitted + 0.1, 1) + dnbinom_mu(deaths, 20, died + 0.1, 1);
      if (!give_log) lik = exp(lik);
    "),
    statenames = c("S", "E1", "E2", "I1", "I2", "I3", "H", "R", sums), accumvars = sums,
    paramnames = c("R0", "rho", "h"), params = c(R0 = 1.6, rho = 0.3, h = 0.03)
  )
}

ages_model <- function(file) {
  contacts <- 0.3 + exp(-abs(outer(0:7, 0:7, "-")))
  contacts <- round(contacts / max(eigen(contacts)$values), 4)
  arrays <- "double *s = &S0, *e = &E0, *i = &I0, *h = &H0, *r = &R0, *onsets = &C0;"
  pomp(
    read.csv(file), times = "time", t0 = 0,
    globals = sprintf("static const double contacts[] = {%s};", toString(contacts)),
    rinit = Csnippet(paste(arrays, "
      for (int a = 0; a < 8; a++) {
        s[a] = 1e5 - 10;
        i[a] = 10;
        e[a] = h[a] = r[a] = onsets[a] = 0;
      }
    ")),
    rprocess = euler(Csnippet(paste(arrays, "
      double met[8] = {0};
      double falls_ill = -expm1(-dt / 3), leaves = -expm1(-0.1 * dt), wanes = -expm1(-dt / 300);
      for (int a = 0; a < 8; a++) for (int b = 0; b < 8; b++) met[a] += contacts[8 * a + b] * i[b];
      for (int a = 0; a < 8; a++) {
        double infection = rbinom(s[a], -expm1(-Beta * met[a] / 1e5 * dt));
        double onset = rbinom(e[a], falls_ill), severity = 0.005 * (a + 1);
        double out = rbinom(i[a], -expm1(-Gamma * (1 + severity) * dt));
        double admission = rbinom(out, severity / (1 + severity));
        double discharge = rbinom(h[a], leaves), waning = rbinom(r[a], wanes);
        s[a] += waning - infection;
        e[a] += infection - onset;
        i[a] += onset - out;
        h[a] += admission - discharge;
        r[a] += out - admission + discharge - waning;
        onsets[a] += onset;
      }
    ")), delta.t = 1),
    dmeasure = Csnippet("
      const double *cases = &cases0, *onsets = &C0;
      lik = 0;
      for (int a = 0; a < 8; a++) lik += dnbinom_mu(cases[a], 20, rho * onsets[a] + 0.1, 1);
      if (!give_log) lik = exp(lik);
    "),
    statenames = paste0(rep(c("S", "E", "I", "H", "R", "C"), each = 8), 0:7),
    accumvars = paste0("C", 0:7),
    paramnames = c("Beta", "Gamma", "rho"), params = c(Beta = 0.5, Gamma = 0.25, rho = 0.3)
  )
}

ricker_model <- function(file) {
  pomp(
    read.csv(file), times = "time", t0 = 0,
    rinit = Csnippet("N = 7;"),
    rprocess = discrete_time(Csnippet("N *= exp(log_r - N + sigma * norm_rand());")),
    dmeasure = Csnippet("lik = dpois(y, phi * N, give_log);"),
    statenames = "N",
    paramnames = c("log_r", "sigma", "phi"), params = c(log_r = 3.8, sigma = 0.3, phi = 10)
  )
}

linear_model <- function(file) {
  pomp(
    read.csv(file), times = "time", t0 = 0,
    rinit = Csnippet("X = norm_rand();"),
    rprocess = discrete_time(Csnippet("X = a * X + q * norm_rand();")),
    dmeasure = Csnippet("lik = dnorm(y, X, 1, give_log);"),
    statenames = "X", paramnames = c("a", "q"), params = c(a = 0.8, q = 0.3)
  )
}
