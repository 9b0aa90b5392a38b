#include "sfs/neutral/neutral_spectrum.hpp"

#include "driftfit/errors.hpp"
#include "model/validate.hpp"
#include "sfs/neutral/accuracy/ladder.hpp"
#include "support/text.hpp"

namespace driftfit::sfs {
namespace {

class NeutralSpectrum final : public SpectrumModel {
 public:
  NeutralSpectrum(Demography demography, std::vector<Sample> samples, Options options,
                  std::shared_ptr<const Preparation> prepared)
      : demography_(std::move(demography)),
        samples_(std::move(samples)),
        options_(std::move(options)),
        prepared_(std::move(prepared)) {
    check_options(options_);
    options_.execution.threads = options_.execution.thread_count();
    check_structure(demography_, samples_);
    require<InputError>(samples_.size() == prepared_->cells->samples(), "the cells have ",
                        prepared_->cells->samples(), " samples, not ", samples_.size());
  }

  [[nodiscard]] int parameter_count() const override { return demography_.parameter_count; }
  [[nodiscard]] double tolerance() const override { return options_.tolerance; }

  [[nodiscard]] std::unique_ptr<Solution> solve(std::span<const double> parameters,
                                                const Cutoffs& cutoffs,
                                                bool differentiable) const override {
    return std::make_unique<Ladder>(problem(parameters, differentiable), cutoffs);
  }

  [[nodiscard]] std::string plan(std::span<const double> parameters,
                                 const Cutoffs& cutoffs) const override {
    const Problem planned = problem(parameters, false);
    return Pass(planned, {}, Ladder::rungs_for(planned, cutoffs)[0]).describe();
  }

  [[nodiscard]] std::shared_ptr<const SpectrumModel> sibling(Demography demography,
                                                             std::vector<Sample> samples,
                                                             Options options) const override {
    return std::make_shared<const NeutralSpectrum>(std::move(demography), std::move(samples),
                                                   std::move(options), prepared_);
  }

 private:
  [[nodiscard]] Problem problem(std::span<const double> parameters, bool differentiable) const {
    check_values(demography_, samples_, parameters);
    return {demography_,
            options_,
            *prepared_,
            {parameters.begin(), parameters.end()},
            {demography_, samples_, parameters},
            differentiable};
  }

  Demography demography_;
  std::vector<Sample> samples_;
  Options options_;
  std::shared_ptr<const Preparation> prepared_;
};

}  // namespace

std::shared_ptr<const SpectrumModel> neutral_spectrum(Demography demography,
                                                      std::vector<Sample> samples,
                                                      std::shared_ptr<const TrueCells> cells,
                                                      Options options) {
  return std::make_shared<const NeutralSpectrum>(std::move(demography), std::move(samples),
                                                 std::move(options),
                                                 std::make_shared<Preparation>(std::move(cells)));
}

}  // namespace driftfit::sfs
