// The line-list model for a finished outbreak with one index case, which comes first, and one
// source for every other case. Each exposure window must end before its case's onset, and start
// well after its source's infection, so that no order constraint binds. The priors are `andes`.
data {
  int<lower=2> cases;
  int<lower=2> knots;
  vector[cases] onset_day;
  vector[cases - 1] exposure_start;
  vector[cases - 1] exposure_width;
  array[cases - 1] int<lower=1, upper=cases> source;
  array[cases] int<lower=0> offspring;
  // Knots fall at the start of a day, so log R is linear within each day of onset.
  array[cases] int<lower=1, upper=knots - 1> week;
  vector[cases] along_week;
  vector[cases] slope;
}
parameters {
  real mu_inc;
  real<lower=0> sigma_inc;
  real mu_delta;
  real<lower=0> sigma_delta;
  real log_R_init;
  real<lower=0> sigma_rw;
  real<lower=0> phi_inv_sqrt;
  vector[knots - 1] steps;
  real<lower=0> index_incubation;
  vector<lower=0, upper=1>[cases] onset_share;
  vector<lower=0, upper=1>[cases - 1] exposure_share;
}
model {
  vector[cases] onset = onset_day + onset_share;
  vector[cases - 1] infection = exposure_start + exposure_width .* exposure_share;
  vector[cases] incubation = append_row(index_incubation, onset[2:] - infection);
  vector[knots] walk = append_row(0, cumulative_sum(steps));
  vector[cases] along = along_week + slope .* onset_share;

  mu_inc ~ normal(3, 0.5);
  sigma_inc ~ normal(0, 0.5);
  mu_delta ~ normal(0, 5);
  sigma_delta ~ normal(0, 1);
  log_R_init ~ normal(log(1.5), 1);
  sigma_rw ~ normal(0, 0.2);
  phi_inv_sqrt ~ normal(0, 1);
  steps ~ std_normal();

  target += lognormal_lupdf(incubation | mu_inc, sigma_inc);
  target += normal_lupdf(infection - onset[source] | mu_delta, sigma_delta);
  target += -std_normal_lcdf((incubation[source] + mu_delta) / sigma_delta);
  offspring ~ neg_binomial_2_log(
    log_R_init + sigma_rw * (walk[week] + along .* steps[week]), inv_square(phi_inv_sqrt));
}
