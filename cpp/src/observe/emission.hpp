// What a sample emits: the chance of each outcome, given its deme's frequency x.
//
// Individuals are independent given x. With inbreeding F, one has 0, 1 or 2 derived copies with
//
//     g = ((1 - x)^2 + F x(1 - x),  2(1 - F) x(1 - x),  x^2 + F x(1 - x)),
//
// and is called as c with p_c = the sum over i of g_i calls[i][c]. A chromosome without its partner
// is called derived with l = f + (1 - 2f) x, where f = calls[0][1]/2 + calls[0][2]. So m pairs and
// j lone chromosomes show d derived copies with the coefficient of z^d in
//
//     (p_0 + p_1 z + p_2 z^2)^m (1 - l + l z)^j.
//
// That all of them are weak takes `weak` in place of `calls`, and no lone derived copy. Each chance
// is a polynomial whose degree is at most the number of chromosomes. It is found at Lobatto nodes,
// as a sum of positive terms, and projected onto the modes.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "basis/dual.hpp"
#include "basis/lobatto.hpp"
#include "driftfit/sfs/genotyping.hpp"
#include "observe/binomial.hpp"

namespace driftfit::sfs {

/// The time of a table grows with the cube of this.
inline constexpr int kMostImperfectChromosomes = 2000;

bool sums_to_one(std::span<const double> chances);

class Emission {
 public:
  /// Throws InputError if its chances are no chances.
  explicit Emission(Genotyping genotyping = {});

  [[nodiscard]] bool perfect() const { return perfect_; }

  [[nodiscard]] std::size_t depth_classes() const { return genotyping_.by_depth.size(); }

  /// The chance of an outcome where the allele is absent.
  [[nodiscard]] double chance_if_absent(const Outcome& outcome) const;

  /// The first `modes` coefficients of each row's outcome. The rows are in order of size. S is T,
  /// or Dual<T> for the derivative in the inbreeding as well.
  template <class T, class S>
  [[nodiscard]] std::vector<S> table(std::span<const std::int32_t> sizes,
                                     std::span<const std::int32_t> codes, int modes,
                                     const S& inbreeding) const {
    std::vector<S> table(sizes.size() * modes, S(0));
    if constexpr (std::is_same_v<S, T>) {
      if (perfect_ && inbreeding == 0) {
        binomial_table(sizes, codes, modes, table.data());
        return table;
      }
    }
    check_size(sizes.back());
    std::vector<Outcome> outcomes(sizes.size());
    std::ranges::transform(sizes, codes, outcomes.begin(), Outcome::of);
    const int count = std::max(sizes.back() + 1, 2);
    const auto basis = NodalBasis<T>::of(count);
    const T negligible = std::numeric_limits<T>::epsilon() / 1e8;
    Counts<S> counts(*this, outcomes);
    std::vector<T> weights(std::min(modes, count));
    for (int node = 0; node < count; ++node) {
      counts.set_frequency(S(basis->nodes[node]), inbreeding);
      for (std::size_t k = 0; k < weights.size(); ++k)
        weights[k] = basis->projection[k * count + node];
      for (std::size_t row = 0; row < outcomes.size(); ++row) {
        if (outcomes[row].is_any()) continue;
        const S chance = counts.chance(outcomes[row]);
        if (magnitude(chance) < negligible && node > 0) continue;
        S* const out = &table[row * modes];
        for (int k = 0, end = std::min(modes, sizes[row] + 1); k < end; ++k)
          out[k] += times(chance, weights[k]);
      }
    }
    for (std::size_t row = 0; row < outcomes.size(); ++row) {
      if (outcomes[row].is_any() || outcomes[row].centred)
        table[row * modes] = S(outcomes[row].is_any() ? 1 : 0);
    }
    return table;
  }

 private:
  template <class T>
  static T magnitude(const T& chance) {
    return chance;
  }
  template <class T>
  static T magnitude(const Dual<T>& chance) {
    using std::abs;
    return chance.value + abs(chance.slope);
  }
  template <class T>
  static T times(const T& chance, const T& weight) {
    return chance * weight;
  }
  template <class T>
  static Dual<T> times(const Dual<T>& chance, const T& weight) {
    return chance.times(weight);
  }

  /// The powers of a polynomial in z, up to a highest power and a highest term.
  template <class S>
  class Powers {
   public:
    void reach(int power, int term) {
      highest_ = std::max(highest_, power);
      width_ = std::max(width_, term + 3);
    }

    void set(const S& p0, const S& p1, const S& p2) {
      terms_.resize((highest_ + 1) * width_, S(0));  // each row starts with two zeros
      terms_[2] = S(1);
      for (int power = 1; power <= highest_; ++power) {
        const S* const last = &terms_[(power - 1) * width_];
        S* const next = &terms_[power * width_];
        for (int i = 2, end = std::min(width_, 2 * power + 3); i < end; ++i)
          next[i] = p0 * last[i] + p1 * last[i - 1] + p2 * last[i - 2];
      }
    }

    [[nodiscard]] const S& at(int power, int term) const {
      return terms_[power * width_ + term + 2];
    }

   private:
    std::vector<S> terms_;
    int highest_ = 0, width_ = 3;
  };

  /// The chances of a list of outcomes at one frequency. A weak ancestral allele is counted as a
  /// weak derived one at 1 - x, so that few terms are needed.
  template <class S>
  class Counts {
   public:
    Counts(const Emission& emission, std::span<const Outcome> outcomes)
        : emission_(emission), kinds_(3 * emission.depth_classes()) {
      for (const Outcome& outcome : outcomes) {
        if (outcome.is_any()) continue;
        auto& [pairs, lone] = kinds_.at(kind_of(outcome));
        emission.for_each_pairing(outcome.size, [&](int paired, int single, double) {
          pairs.reach(paired, copies(outcome));
          lone.reach(single, std::min(single, copies(outcome)));
        });
      }
    }

    void set_frequency(const S& frequency, const S& inbreeding) {
      const S one(1), zero(0);
      for (std::size_t index = 0; index < kinds_.size(); ++index) {
        const auto& [calls, weak] = emission_.genotyping_.by_depth[index / 3];
        const auto kind = static_cast<Outcome::Weak>(index % 3);
        const bool all = kind == Outcome::Weak::kNeither;
        const S flip(calls[0][1] / 2 + calls[0][2]);
        const S x = kind == Outcome::Weak::kAncestral ? one - frequency : frequency, y = one - x;
        const S unlike = (one - inbreeding) * x * y;
        const CallChances::Chances& of = all ? calls : weak;
        const auto called = [&](int c) {
          return (y * (y + inbreeding * x)) * S(of[0][c]) + unlike * S(2 * of[1][c]) +
                 (x * (x + inbreeding * y)) * S(of[2][c]);
        };
        kinds_[index][0].set(called(0), called(1), called(2));
        kinds_[index][1].set(y + flip * (x - y), all ? x + flip * (y - x) : zero, zero);
      }
    }

    [[nodiscard]] S chance(const Outcome& outcome) const {
      const auto& kind = kinds_[kind_of(outcome)];
      const int wanted = copies(outcome);
      S total(0);
      emission_.for_each_pairing(outcome.size, [&](int paired, int single, double weight) {
        S sum(0);
        for (int i = std::max(0, wanted - 2 * paired); i <= std::min(single, wanted); ++i)
          sum += kind[0].at(paired, wanted - i) * kind[1].at(single, i);
        total += sum * S(weight);
      });
      return total;
    }

   private:
    static std::size_t kind_of(const Outcome& outcome) {
      return 3 * outcome.depth_class + static_cast<int>(outcome.weak);
    }
    static int copies(const Outcome& outcome) {
      return outcome.weak == Outcome::Weak::kAncestral ? outcome.size - outcome.derived
                                                       : outcome.derived;
    }

    const Emission& emission_;
    std::vector<std::array<Powers<S>, 2>> kinds_;  // of pairs, and of lone chromosomes
  };

  /// Calls use(pairs, lone chromosomes, the chance of that).
  template <class Use>
  void for_each_pairing(int size, const Use& use) const {
    const auto& pairs = genotyping_.pairs;
    if (size >= std::ssize(pairs) || pairs[size].empty()) return use(size / 2, size % 2, 1.0);
    for (int paired = 0; const double weight : pairs[size]) {
      if (weight > 0) use(paired, size - 2 * paired, weight);
      ++paired;
    }
  }

  static void check_size(int chromosomes);

  Genotyping genotyping_;
  bool perfect_;
};

}  // namespace driftfit::sfs
