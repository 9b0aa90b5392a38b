// driftfit._data: the VCF scanner.
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "common.hpp"
#include "driftfit/data/vcf.hpp"

namespace driftfit::bindings {
namespace {

using data::VcfRecords;
using data::VcfScanner;

VcfScanner make_scanner(const std::vector<std::tuple<std::string, int, bool>>& columns,
                        int group_count, bool keep_half_calls, std::int64_t first_line) {
  std::vector<data::VcfSample> samples;
  samples.reserve(columns.size());
  for (const auto& [name, group, haploid] : columns) samples.push_back({name, group, haploid});
  return {std::move(samples), group_count, keep_half_calls, first_line};
}

VcfRecords scan(VcfScanner& scanner, const py::buffer& text) {
  const py::buffer_info bytes = text.request();
  const py::gil_scoped_release released;
  return scanner.scan({static_cast<const char*>(bytes.ptr), static_cast<std::size_t>(bytes.size)});
}

template <class T>
auto as_array(std::vector<T> VcfRecords::* member) {
  return [member](const VcfRecords& records) { return array_of(records.*member); };
}

}  // namespace

PYBIND11_MODULE(_data, module) {
  translate_errors();
  py::class_<VcfRecords>(module, "VcfRecords")
      .def_readonly("chromosomes", &VcfRecords::chromosomes)
      .def_readonly("names", &VcfRecords::names)
      .def_readonly("half_calls", &VcfRecords::half_calls)
      .def_property_readonly("run_lengths", as_array(&VcfRecords::run_lengths))
      .def_property_readonly("positions", as_array(&VcfRecords::positions))
      .def_property_readonly("spans", as_array(&VcfRecords::spans))
      .def_property_readonly("kinds", as_array(&VcfRecords::kinds))
      .def_property_readonly("filtered", as_array(&VcfRecords::filtered))
      .def_property_readonly("alleles", as_array(&VcfRecords::alleles))
      .def_property_readonly("ancestral", as_array(&VcfRecords::ancestral))
      .def_property_readonly("counts", as_array(&VcfRecords::counts));
  py::class_<VcfScanner>(module, "VcfScanner")
      .def(py::init(&make_scanner), py::arg("samples"), py::arg("group_count"),
           py::arg("keep_half_calls"), py::arg("first_line"))
      .def("scan", &scan, py::arg("text"))
      .def("group_sizes", [](const VcfScanner& self) { return array_of(self.group_sizes()); });
}

}  // namespace driftfit::bindings
