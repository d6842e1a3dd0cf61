// school.toml, as in Grinsztajn et al. (2021), without the compartment that nothing reads.
functions {
  vector sir(real t, vector y, real beta, real gamma) {
    real infection = beta / 763 * y[1] * y[2];
    return [-infection, infection - gamma * y[2]]';
  }
}
data {
  int days;
  array[days] int counts;
}
transformed data {
  array[days] real times = linspaced_array(days, 1, days);
}
parameters {
  real<lower=0> beta, gamma, dispersion;
}
model {
  array[days] vector[2] y = ode_rk45_tol(sir, [762, 1]', 0, times, 1e-6, 1e-6, 10000, beta, gamma);
  beta ~ normal(2, 1);
  gamma ~ normal(0.4, 0.5);
  dispersion ~ exponential(5);
  counts ~ neg_binomial_2(y[:, 2], 1 / dispersion);
}
