// The reference model ages.toml, for dust2. dust2_ages.R compiles and runs it.
#include <array>
#include <dust2/common.hpp>

// [[dust2::class(ages)]]
// [[dust2::time_type(discrete)]]
// [[dust2::has_compare()]]
// [[dust2::parameter(N, rank = 1)]]
// [[dust2::parameter(contacts, rank = 1)]]
// [[dust2::parameter(rho, rank = 1)]]
// [[dust2::parameter(q, rank = 0)]]
// [[dust2::parameter(seeds, rank = 0)]]
// [[dust2::parameter(k, rank = 0)]]
class ages {
public:
  ages() = delete;
  using real_type = double;
  using rng_state_type = monty::random::generator<real_type>;

  static constexpr size_t n = 16;
  // Where each compartment begins in the state. Nothing reads the recovered, so they are left out.
  static constexpr size_t S = 0, E1 = n, E2 = 2 * n, I = 3 * n, ONSETS = 4 * n;
  using by_age = std::array<real_type, n>;

  struct shared_state {
    by_age N, rho;
    std::array<real_type, n * n> force; // On age a, of one infective of age b, at b * n + a.
    real_type seeds, k;
  };
  struct internal_state {};
  struct data_type {
    by_age cases;
    real_type log_choose;
  };

  static dust2::packing packing_state(const shared_state&) {
    return dust2::packing{{"S", {n}}, {"E1", {n}}, {"E2", {n}}, {"I", {n}}, {"onsets", {n}}};
  }

  static void update_shared(cpp11::list pars, shared_state& shared) {
    dust2::r::read_real_vector(pars, n, shared.N.data(), "N", true);
    dust2::r::read_real_vector(pars, n, shared.rho.data(), "rho", true);
    dust2::r::read_real_vector(pars, n * n, shared.force.data(), "contacts", true);
    shared.seeds = dust2::r::read_real(pars, "seeds");
    shared.k = dust2::r::read_real(pars, "k");
    const real_type q = dust2::r::read_real(pars, "q");
    for (size_t j = 0; j < n * n; ++j) {
      shared.force[j] *= q / shared.N[j / n];
    }
  }

  static shared_state build_shared(cpp11::list pars) {
    shared_state shared;
    update_shared(pars, shared);
    return shared;
  }

  static internal_state build_internal(const shared_state&) { return {}; }

  static data_type build_data(cpp11::list row, const shared_state&) {
    data_type data;
    dust2::r::read_real_vector(row, n, data.cases.data(), "cases", true);
    data.log_choose = dust2::r::read_real(row, "log_choose");
    return data;
  }

  static auto zero_every(const shared_state&) {
    std::vector<size_t> onsets(n);
    std::iota(onsets.begin(), onsets.end(), ONSETS);
    return dust2::zero_every_type<real_type>{{7, onsets}};
  }

  static void initial(real_type, const shared_state& shared, internal_state&, rng_state_type&,
                      real_type* next) {
    for (size_t a = 0; a < n; ++a) {
      next[E1 + a] = next[I + a] = std::nearbyint(shared.seeds * shared.N[a]);
      next[S + a] = shared.N[a] - 2 * next[I + a];
      next[E2 + a] = next[ONSETS + a] = 0;
    }
  }

  static void update(real_type, real_type dt, const real_type* now, const shared_state& shared,
                     internal_state&, rng_state_type& rng, real_type* next) {
    using monty::random::binomial;
    by_age force{};
    for (size_t b = 0; b < n; ++b) {
      for (size_t a = 0; a < n; ++a) {
        force[a] += shared.force[b * n + a] * now[I + b];
      }
    }
    for (size_t a = 0; a < n; ++a) {
      const auto infection = binomial<real_type>(rng, now[S + a], -std::expm1(-force[a] * dt));
      const auto progress = binomial<real_type>(rng, now[E1 + a], 2 * dt / 3);
      const auto onset = binomial<real_type>(rng, now[E2 + a], 2 * dt / 3);
      const auto recovery = binomial<real_type>(rng, now[I + a], dt / 4);
      next[S + a] = now[S + a] - infection;
      next[E1 + a] = now[E1 + a] + infection - progress;
      next[E2 + a] = now[E2 + a] + progress - onset;
      next[I + a] = now[I + a] + onset - recovery;
      next[ONSETS + a] = now[ONSETS + a] + onset;
    }
  }

  // The negative binomial, whose part that is the same for all particles comes with the data.
  static real_type compare_data(real_type, const real_type* now, const data_type& data,
                                const shared_state& shared, internal_state&, rng_state_type&) {
    real_type total = data.log_choose;
    for (size_t a = 0; a < n; ++a) {
      const real_type mean = shared.rho[a] * now[ONSETS + a] + 0.1;
      total -= shared.k * std::log1p(mean / shared.k) + data.cases[a] * std::log1p(shared.k / mean);
    }
    return total;
  }
};
