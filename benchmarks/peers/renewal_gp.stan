// The default model of EpiNow2 1.7, from its definition, for fixed delays. Daily changes in log R
// are a Matern 3/2 Gaussian process, in a Hilbert-space approximation.
data {
  int days;
  array[days] int cases;
  array[days] int weekday;
  int seeding;                               // Days of steady growth, and the longest generation.
  vector[seeding] generation;                // From 1 day up.
  matrix[days, seeding + days] reporting;    // The chance of a report, by day of infection.
}
transformed data {
  int terms = to_int(ceil(0.2 * days));
  real boundary = 1.5;
  vector[terms] frequency = linspaced_vector(terms, 1, terms) * pi() / (2 * boundary);
  matrix[days - 1, terms] steps
    = sin((linspaced_vector(days - 1, -1, 1) + boundary) * frequency') / sqrt(boundary);
  matrix[days, terms] basis;
  for (m in 1:terms) basis[:, m] = append_row(0, cumulative_sum(steps[:, m]));
  vector[seeding] ages = linspaced_vector(seeding, 1, seeding);
  vector[seeding] oldest_first = reverse(generation);
  real mean_generation = dot_product(generation, ages);
  real first_level = log(mean(cases[1:7]));
}
parameters {
  real<lower=0> R_start;
  real log_level;
  real<lower=0> magnitude;
  real<lower=0, upper=60> length_scale;
  vector[terms] weights;
  simplex[7] week;
  real<lower=0> noise;
}
transformed parameters {
  vector[days] R;
  {
    real rate = sqrt(3) * (days - 1) / (2 * length_scale);
    vector[terms] root_spectrum = 2 * magnitude * rate ^ 1.5 / (square(rate) + square(frequency));
    R = R_start * exp(basis * (root_spectrum .* weights));
  }
}
model {
  real growth = (R_start - 1) / (R_start * mean_generation);
  for (newton in 1:3) {
    vector[seeding] discounted = generation .* exp(-growth * ages);
    growth += (sum(discounted) - 1 / R_start) / dot_product(discounted, ages);
  }
  vector[seeding + days] infections;
  infections[1:seeding] = exp(log_level - growth * reverse(ages));
  for (day in 1:days) {
    infections[seeding + day] = R[day] * dot_product(segment(infections, day, seeding), oldest_first);
  }
  R_start ~ lognormal(0.692, 0.05);  // Mean 2 and sd 0.1, as in the published example.
  log_level ~ normal(first_level, 2);
  magnitude ~ normal(0, 0.01);
  length_scale ~ lognormal(2.992, 0.325);  // Mean 21 and sd 7.
  weights ~ std_normal();
  noise ~ normal(0, 0.25);
  cases ~ neg_binomial_2(7 * week[weekday] .* (reporting * infections), inv_square(noise));
}
