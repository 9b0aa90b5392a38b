#include <string>
#include <tuple>

#include "common.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "driftfit/selection/scan.hpp"
#include "driftfit/spectral.hpp"

namespace driftfit::bindings {
namespace {

using namespace py::literals;
using selection::Likelihood;
using selection::Parameters;
using selection::Scanner;
using Doubles = Array<double>;
using Counts = Array<std::int32_t>;
using EpochRows = std::vector<std::tuple<double, double, double, double, bool>>;
using SampleRows = std::vector<std::vector<std::tuple<double, int, int>>>;

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

selection::SizeHistory history_of(const EpochRows& rows) {
  selection::SizeHistory history;
  for (const auto& row : rows) history.push_back(std::make_from_tuple<selection::Epoch>(row));
  return history;
}

void bind_spectral(py::module_& module) {
  using spectral::Decomposition;
  py::enum_<spectral::Method>(module, "Method")
      .value("auto", spectral::Method::kAuto)
      .value("spectral", spectral::Method::kSpectral)
      .value("multiprecision", spectral::Method::kMultiprecision)
      .value("pade", spectral::Method::kPade);

  module.def("expm", [](const Doubles& birth, const Doubles& death, const Doubles& times,
                        spectral::Method method, const DeviceName& device) {
    const Execution execution = interruptible(1, device_of(device));
    const spectral::Generator generator{vector_of(birth), vector_of(death)};
    return array_of(
        without_gil([&] { return spectral::expm(generator, span_of(times), method, execution); }));
  });
  module.def("symmetrise", [](const Doubles& birth, const Doubles& death) {
    const auto result = spectral::symmetrise({vector_of(birth), vector_of(death)});
    return py::make_tuple(result.first, array_of(result.diagonal), array_of(result.off_diagonal),
                          array_of(result.log_scale));
  });
  py::class_<Decomposition>(module, "Decomposition")
      .def(py::init([](const Doubles& birth, const Doubles& death, int digits) {
        return Decomposition({vector_of(birth), vector_of(death)}, digits, interruptible(1));
      }))
      .def("expm", [](Decomposition& self,
                      const Doubles& times) { return array_of(self.expm(span_of(times))); })
      .def("eigenvalues", [](const Decomposition& self) { return array_of(self.eigenvalues()); })
      .def("eigenvectors", [](const Decomposition& self) { return array_of(self.eigenvectors()); })
      .def("instability", &Decomposition::instability)
      .def("digits", &Decomposition::digits);
}

void bind_process(py::module_& module) {
  py::enum_<selection::Grid>(module, "Grid")
      .value("uniform", selection::Grid::kUniform)
      .value("quadratic", selection::Grid::kQuadratic)
      .value("exponential", selection::Grid::kExponential);
  module.def("make_grid", [](selection::Grid grid, int states, double ne) {
    return array_of(selection::make_grid(grid, states, ne));
  });
  module.def("make_generator", [](const Doubles& frequencies, double gamma, double h) {
    const auto generator = selection::make_generator(span_of(frequencies), gamma, h);
    return py::make_tuple(array_of(generator.birth), array_of(generator.death));
  });
}

void bind_likelihood(py::module_& module) {
  py::class_<Parameters>(module, "Parameters")
      .def(py::init<double, std::vector<double>, double, std::optional<double>,
                    std::optional<double>>())
      .def_readonly("ne", &Parameters::ne)
      .def_readonly("s", &Parameters::s)
      .def_readonly("h", &Parameters::h)
      .def_readonly("age", &Parameters::age)
      .def_readonly("start", &Parameters::start);

  py::class_<Likelihood>(module, "Likelihood")
      .def(py::init([](const SampleRows& rows, const EpochRows& sizes,
                       const std::vector<double>& s_changes, bool conditioned,
                       std::optional<selection::Grid> grid, int states, double tolerance) {
             std::vector<selection::Replicate> replicates;
             for (const auto& samples : rows) {
               auto& replicate = replicates.emplace_back();
               for (const auto& [time, size, derived] : samples) {
                 replicate.push_back({time, size, derived});
               }
             }
             return Likelihood(std::move(replicates), {history_of(sizes), s_changes, conditioned,
                                                       grid, states, tolerance});
           }),
           "replicates"_a, "sizes"_a, "s_changes"_a, "conditioned"_a, "grid"_a, "states"_a,
           "tolerance"_a)
      .def("value",
           [](const Likelihood& self, const Parameters& parameters, double floor) {
             return without_gil([&] { return self.value(parameters, interruptible(1), floor); });
           })
      .def("value_and_gradient",
           [](const Likelihood& self, const Parameters& parameters, double floor) {
             const auto [loglik, gradient] = without_gil(
                 [&] { return self.value_and_gradient(parameters, interruptible(1), floor); });
             return py::make_tuple(loglik, gradient);
           })
      .def("trajectory", [](const Likelihood& self, const Parameters& parameters,
                            std::size_t replicate, const Doubles& times, const Doubles& levels) {
        const auto [mean, quantiles] = without_gil([&] {
          return self.trajectory(parameters, replicate, span_of(times), span_of(levels),
                                 interruptible(1));
        });
        return py::make_tuple(array_of(mean), array_of(quantiles));
      });
}

void bind_scan(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(selection::LocusEstimate, s, loglik, loglik_neutral, s_low, s_high);
  py::class_<Scanner>(module, "Scanner")
      .def(py::init([](const std::vector<std::vector<double>>& times,
                       const std::vector<double>& typical_sizes, double ne, const EpochRows& sizes,
                       double h, std::optional<double> start, double s_max) {
             return Scanner({times, typical_sizes, ne, history_of(sizes), h, start, s_max});
           }),
           "times"_a, "typical_sizes"_a, "ne"_a, "sizes"_a, "h"_a, "start"_a, "s_max"_a)
      .def(
          "scan",
          [](const Scanner& self, const Counts& sizes, const Counts& derived, const Doubles& knots,
             const Doubles& drops, int threads, const DeviceName& device) {
            const Execution execution = interruptible(threads, device_of(device));
            return array_of(without_gil([&] {
              return self.scan({span_of(sizes), span_of(derived)}, {span_of(knots), span_of(drops)},
                               execution);
            }));
          },
          "sizes"_a, "derived"_a, "knots"_a, "drops"_a, "threads"_a, "device"_a = py::none())
      .def(
          "likelihood_ratios",
          [](const Scanner& self, const Counts& sizes, const Counts& derived, double s, int threads,
             const DeviceName& device) {
            const Execution execution = interruptible(threads, device_of(device));
            return array_of(without_gil([&] {
              return self.likelihood_ratios({span_of(sizes), span_of(derived)}, s, execution);
            }));
          },
          "sizes"_a, "derived"_a, "s"_a, "threads"_a, "device"_a = py::none())
      .def("neutral_logliks", [](const Scanner& self, const Counts& sizes, const Counts& derived,
                                 int threads) {
        return array_of(without_gil([&] {
          return self.neutral_logliks({span_of(sizes), span_of(derived)}, interruptible(threads));
        }));
      });
}

}  // namespace
}  // namespace driftfit::bindings

PYBIND11_MODULE(_selection, module) {
  using namespace driftfit::bindings;
  translate_errors();
  bind_spectral(module);
  bind_process(module);
  bind_likelihood(module);
  bind_scan(module);
}
