#include "common.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "driftfit/selection/scan.hpp"
#include "driftfit/spectral.hpp"

namespace pybind11::detail {

using driftfit::bindings::FromTuple;
using namespace driftfit::selection;
using std::optional, std::vector;

template <>
struct type_caster<Sample> : FromTuple<Sample, double, int, int> {};
template <>
struct type_caster<Epoch> : FromTuple<Epoch, double, double, double, double, bool> {};
template <>
struct type_caster<Parameters>
    : FromTuple<Parameters, double, vector<double>, double, optional<double>, optional<double>> {};
template <>
struct type_caster<Options>
    : FromTuple<Options, SizeHistory, vector<double>, bool, optional<Grid>, int, double> {};
template <>
struct type_caster<ScanDesign> : FromTuple<ScanDesign, vector<vector<double>>, vector<double>,
                                           double, SizeHistory, double, optional<double>, double> {
};

}  // namespace pybind11::detail

namespace driftfit::bindings {
namespace {

using namespace selection;
using Doubles = Array<double>;
using Counts = Array<std::int32_t>;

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
      .def_property_readonly("eigenvalues",
                             [](const Decomposition& self) { return array_of(self.eigenvalues()); })
      .def("_eigenvectors", [](const Decomposition& self) { return array_of(self.eigenvectors()); })
      .def_property_readonly("instability", &Decomposition::instability)
      .def_property_readonly("digits", &Decomposition::digits);
}

void bind_process(py::module_& module) {
  py::enum_<Grid>(module, "Grid")
      .value("uniform", Grid::kUniform)
      .value("quadratic", Grid::kQuadratic)
      .value("exponential", Grid::kExponential);
  module.def("make_grid", [](Grid grid, int states, double ne) {
    return array_of(make_grid(grid, states, ne));
  });
  module.def("make_generator", [](const Doubles& frequencies, double gamma, double h) {
    const auto generator = make_generator(span_of(frequencies), gamma, h);
    return py::make_tuple(array_of(generator.birth), array_of(generator.death));
  });
}

void bind_likelihood(py::module_& module) {
  py::class_<Likelihood>(module, "Likelihood")
      .def(py::init<std::vector<Replicate>, Options>())
      .def("value",
           [](const Likelihood& self, const Parameters& parameters, double floor) {
             return without_gil([&] { return self.value(parameters, interruptible(1), floor); });
           })
      .def("value_and_gradient",
           [](const Likelihood& self, const Parameters& parameters, double floor) {
             const auto [loglik, gradient] = without_gil(
                 [&] { return self.value_and_gradient(parameters, interruptible(1), floor); });
             return py::make_tuple(loglik, gradient.ne, gradient.s, gradient.h, gradient.age,
                                   gradient.start);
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
  PYBIND11_NUMPY_DTYPE(LocusEstimate, s, loglik, loglik_neutral, s_low, s_high);
  py::class_<Scanner>(module, "Scanner")
      .def(py::init<ScanDesign>())
      .def("scan",
           [](const Scanner& self, const Counts& sizes, const Counts& derived, const Doubles& knots,
              const Doubles& drops, int threads, const DeviceName& device) {
             const Execution execution = interruptible(threads, device_of(device));
             return array_of(without_gil([&] {
               return self.scan({span_of(sizes), span_of(derived)},
                                {span_of(knots), span_of(drops)}, execution);
             }));
           })
      .def("likelihood_ratios",
           [](const Scanner& self, const Counts& sizes, const Counts& derived, double s,
              int threads, const DeviceName& device) {
             const Execution execution = interruptible(threads, device_of(device));
             return array_of(without_gil([&] {
               return self.likelihood_ratios({span_of(sizes), span_of(derived)}, s, execution);
             }));
           })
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
