#include <map>
#include <string>

#include "common.hpp"
#include "driftfit/sfs/expectation.hpp"
#include "driftfit/sfs/likelihood.hpp"

namespace pybind11::detail {

using driftfit::bindings::FromTuple;
using namespace driftfit::sfs;
using std::optional, std::vector;

template <>
struct type_caster<Quantity> : FromTuple<Quantity, double, vector<Quantity::Term>> {};
template <>
struct type_caster<Deme>
    : FromTuple<Deme, std::string, vector<Epoch>, Quantity, vector<int>, vector<Quantity>> {};
template <>
struct type_caster<Pulse> : FromTuple<Pulse, vector<int>, int, Quantity, vector<Quantity>> {};
template <>
struct type_caster<Migration>
    : FromTuple<Migration, int, int, Quantity, optional<Quantity>, optional<Quantity>> {};
template <>
struct type_caster<Demography>
    : FromTuple<Demography, vector<Deme>, vector<Pulse>, vector<Migration>, int> {};

}  // namespace pybind11::detail

namespace driftfit::bindings {
namespace {

using namespace pybind11::literals;
using namespace sfs;
using Floats = Array<double>;
using Lists = std::vector<std::vector<double>>;
using Integers = Array<std::int32_t>;
using Vector = std::vector<double>;

// A matrix with `rows` rows, from its columns one after another.
py::object from_columns(const std::vector<double>& columns, std::size_t count, std::size_t rows) {
  return array_of(columns).reshape({count, rows}).attr("T");
}

void bind_model(py::module_& module) {
  py::class_<Epoch>(module, "Epoch")
      .def(py::init([](const Quantity& end_time, const Quantity& start_size,
                       const Quantity& end_size, bool linear) {
             return Epoch{end_time, start_size, end_size,
                          linear ? SizeFunction::kLinear : SizeFunction::kExponential};
           }),
           "end_time"_a, "start_size"_a, "end_size"_a, "linear"_a);
  py::class_<Sample>(module, "Sample")
      .def(py::init<int, std::optional<Quantity>, Quantity>(), "deme"_a, "time"_a, "inbreeding"_a);
  py::class_<Cells>(module, "Cells")
      .def(py::init([](const Integers& derived, const Integers& sizes) {
             return Cells{vector_of(sizes), vector_of(derived)};
           }),
           "derived"_a, "sizes"_a);
  py::class_<Options>(module, "Options")
      .def(py::init([](std::optional<double> tolerance, std::optional<double> memory, int threads,
                       const DeviceName& device) {
        const Options defaults;
        return Options{tolerance.value_or(defaults.tolerance), memory.value_or(defaults.memory),
                       interruptible(threads, device_of(device))};
      }));
}

template <class Engine>
std::string plan(const Engine& engine, const Vector& parameters) {
  return without_gil([&] { return engine.plan(parameters); });
}

void bind_expectation(py::module_& module) {
  py::class_<Expectation>(module, "Expectation")
      .def(py::init<Demography, std::vector<Sample>, const Cells&, Options>(), WithoutGil())
      .def("values",
           [](const Expectation& self, const Vector& parameters) {
             return array_of(without_gil([&] { return self.values(parameters); }));
           })
      .def("jacobian",
           [](const Expectation& self, const Vector& parameters) {
             return from_columns(without_gil([&] { return self.jacobian(parameters); }),
                                 parameters.size(), self.cell_count());
           })
      .def("gradient",
           [](const Expectation& self, const Vector& parameters, const Floats& weights) {
             return array_of(
                 without_gil([&] { return self.gradient(parameters, span_of(weights)); }));
           })
      .def("plan", plan<Expectation>);
}

void bind_likelihood(py::module_& module) {
  const auto array = [](std::vector<double> Evaluation::* member) {
    return [member](const Evaluation& self) { return array_of(self.*member); };
  };
  py::class_<Evaluation>(module, "Evaluation")
      .def_readonly("loglik", &Evaluation::loglik)
      .def_readonly("error_bound", &Evaluation::error_bound)
      .def_readonly("doubt", &Evaluation::doubt)
      .def_readonly("widened", &Evaluation::widened)
      .def_readonly("total_branch_length", &Evaluation::total_branch_length)
      .def_readonly("expected_sites", &Evaluation::expected_sites)
      .def_property_readonly("gradient", array(&Evaluation::gradient))
      .def_property_readonly("total_score", array(&Evaluation::total_score))
      .def_property_readonly("probabilities", array(&Evaluation::probabilities))
      .def_property_readonly("information",
                             [](const Evaluation& self) {
                               return from_columns(self.information, self.total_score.size(),
                                                   self.total_score.size());
                             })
      .def_property_readonly("scores", [](const Evaluation& self) {
        return from_columns(self.scores, self.total_score.size(), self.probabilities.size());
      });
  py::class_<CallChances>(module, "CallChances")
      .def(py::init<CallChances::Chances, CallChances::Chances>(), "calls"_a, "weak"_a);
  py::class_<Genotyping>(module, "Genotyping")
      .def(py::init<std::vector<CallChances>, Lists>(), "by_depth"_a, "pairs"_a);
  py::class_<Observations>(module, "Observations")
      .def(py::init([](const Cells& cells, const Floats& counts, const Cells& masked, bool folded,
                       const Quantity& misidentification, std::optional<double> mutations,
                       const std::vector<Genotyping>& genotyping, const Lists& depth_shares,
                       int sure_copies, const std::vector<int>& ascertained_in) {
             return Observations{
                 cells,     vector_of(counts), masked,       folded,      misidentification,
                 mutations, genotyping,        depth_shares, sure_copies, ascertained_in};
           }),
           "cells"_a, "counts"_a, "masked"_a, "folded"_a, "misidentification"_a,
           "mutations_per_generation"_a, "genotyping"_a, "depth_shares"_a, "sure_copies"_a,
           "ascertained_in"_a);
  module.def("observed_lengths",
             [](const Demography& demography, const std::vector<Sample>& samples,
                const Observations& observations, const std::vector<double>& parameters,
                const Options& options) {
               return array_of(without_gil([&] {
                 return observed_lengths(demography, samples, observations, parameters, options);
               }));
             });
  py::class_<Likelihood>(module, "Likelihood")
      .def(py::init([](const Demography& demography, const std::vector<Sample>& samples,
                       const Observations& observations, const Options& options) {
             return without_gil(
                 [&] { return Likelihood(demography, samples, observations, options); });
           }),
           "demography"_a, "samples"_a, "observations"_a, "options"_a)
      .def("with_counts", [](const Likelihood& self,
                             const Floats& counts) { return self.with_counts(vector_of(counts)); })
      .def("with_model", &Likelihood::with_model)
      .def(
          "evaluate",
          [](const Likelihood& self, const std::vector<double>& parameters,
             const std::string& derivatives, bool searching) {
            static const std::map<std::string, Derivatives> kLevels{
                {"none", Derivatives::kNone},
                {"gradient", Derivatives::kGradient},
                {"information", Derivatives::kInformation},
                {"scores", Derivatives::kScores}};
            if (!kLevels.contains(derivatives))
              throw InputError("derivatives must be none, gradient, information or scores");
            return without_gil(
                [&] { return self.evaluate(parameters, kLevels.at(derivatives), searching); });
          },
          "parameters"_a, "derivatives"_a = "none", "searching"_a = false)
      .def("plan", plan<Likelihood>, "parameters"_a);
}

}  // namespace
}  // namespace driftfit::bindings

PYBIND11_MODULE(_sfs, module) {
  using namespace driftfit::bindings;
  translate_errors();
  bind_model(module);
  bind_expectation(module);
  bind_likelihood(module);
  module.def("instruction_set", &driftfit::instruction_set);
}
