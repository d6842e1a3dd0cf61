// regions.toml, centred, as the data are strong. Its Dormand-Prince steps are written out over
// vectors of regions, which is faster than ode_rk45 and its sensitivity equations.
data {
  int days, regions, steps;
  vector[regions] people;
  array[days * regions] int counts;
  matrix[6, 6] tableau;
}
transformed data {
  matrix[6, 6] weights = tableau / steps;
}
parameters {
  real mu, mu_seeds;
  real<lower=0> tau, tau_seeds, k;
  vector<lower=0>[regions] R, seeds;
}
model {
  vector[regions] beta = R ./ (4 * people);
  vector[regions] first = fmin(seeds, 0.1) .* people;
  int r = regions;
  vector[3 * r] y = append_row(people - 2 * first, append_row(first, first));
  matrix[r, days] recovered;
  for (day in 1:days) {
    vector[r] before = y[1:r] + y[r + 1:2 * r] + y[2 * r + 1:];
    for (step in 1:steps) {
      matrix[3 * r, 6] slopes;
      vector[3 * r] start = y;
      for (j in 1:6) {
        vector[r] infection = beta .* y[1:r] .* y[2 * r + 1:];
        vector[r] onset = y[r + 1:2 * r] / 3;
        slopes[:, j] = append_row(-infection, append_row(infection - onset, onset - y[2 * r + 1:] / 4));
        y = start + slopes[:, 1:j] * weights[1:j, j];
      }
    }
    recovered[:, day] = before - (y[1:r] + y[r + 1:2 * r] + y[2 * r + 1:]);
  }
  mu ~ normal(log(1.4), 0.3);
  tau ~ normal(0, 0.2);
  mu_seeds ~ normal(log(2e-4), 1);
  tau_seeds ~ normal(0, 1);
  k ~ lognormal(2.5, 1);
  R ~ lognormal(mu, tau);
  seeds ~ lognormal(mu_seeds, tau_seeds);
  counts ~ neg_binomial_2(0.02 * to_vector(recovered) + 0.01, k);
}
