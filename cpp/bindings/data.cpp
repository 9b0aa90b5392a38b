// driftfit._data: counting alleles in VCF and BCF records, genotype matrices and trees.
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "common.hpp"
#include "driftfit/data/trees.hpp"
#include "driftfit/data/vcf.hpp"

namespace driftfit::bindings {
namespace {

using data::BcfScanner;
using data::CallCounter;
using data::RecordScanner;
using data::ScanOptions;
using data::TreeCounter;
using data::VcfRecords;
using data::VcfScanner;

CallCounter make_counter(const std::vector<std::tuple<std::string, int, bool>>& columns,
                         int group_count) {
  std::vector<data::Sample> samples;
  samples.reserve(columns.size());
  for (const auto& [name, group, haploid] : columns) samples.push_back({name, group, haploid});
  return {std::move(samples), group_count};
}

Array<std::int64_t> draw_keys(CallCounter& counter, const Array<std::int64_t>& positions) {
  std::vector<std::int64_t> keys = vector_of(positions);
  for (std::int64_t& key : keys) key = counter.next_draw_key(key);
  return array_of(keys);
}

py::tuple count_matrix(CallCounter& counter, const Array<std::uint8_t>& matrix,
                       const Array<std::int64_t>& keys, const Array<std::uint8_t>& dosages) {
  const auto [counts, diploids] =
      counter.count_matrix(span_of(matrix), matrix.shape(1), span_of(keys), span_of(dosages));
  return py::make_tuple(array_of(counts), array_of(diploids));
}

std::unique_ptr<BcfScanner> make_bcf_scanner(const CallCounter& counter, ScanOptions options,
                                             std::map<std::int64_t, std::string> contigs,
                                             std::map<std::string, std::int64_t> keys) {
  return std::make_unique<BcfScanner>(counter, options,
                                      data::BcfDictionaries{std::move(contigs), std::move(keys)});
}

VcfRecords scan(RecordScanner& scanner, const py::buffer& buffer, bool readings) {
  const py::buffer_info bytes = buffer.request();
  const py::gil_scoped_release released;
  return scanner.scan({static_cast<const char*>(bytes.ptr), static_cast<std::size_t>(bytes.size)},
                      readings);
}

TreeCounter make_tree_counter(const py::object& trees, const Array<std::int32_t>& groups,
                              int group_count) {
  const auto positions = [&](const char* name) {
    return vector_of(Array<double>(trees.attr(name)));
  };
  const auto ids = [&](const char* name) {
    return vector_of(Array<std::int32_t>(trees.attr(name)));
  };
  return {
      {positions("edges_left"), positions("edges_right"), ids("edges_parent"), ids("edges_child"),
       ids("indexes_edge_insertion_order"), ids("indexes_edge_removal_order")},
      vector_of(groups),
      group_count};
}

py::tuple count_mutations(TreeCounter& counter, const Array<double>& positions,
                          const Array<std::int32_t>& nodes) {
  const data::MutationCounts counts = counter.count(span_of(positions), span_of(nodes));
  return py::make_tuple(array_of(counts.below), array_of(counts.isolated),
                        array_of(counts.on_isolated_node));
}

void bind_readings(py::module_& module) {
  using Readings = Array<data::Reading>;
  module.attr("FREQUENCY_CLASSES") = data::kFrequencyClasses;
  module.attr("LIKELIHOOD_READINGS") = data::kLikelihoodReadings;
  module.attr("MOST_SUPPORT") = data::kMostSupport;
  module.def("likelihood_readings", py::vectorize(data::likelihood_reading));
  module.def("supports", [] {
    std::vector<int> all;
    for (int i = 0; i < data::kReadings; ++i)
      std::ranges::copy(data::support_of(i), std::back_inserter(all));
    return array_of(all);
  });
  module.def("recall", [](const Readings& readings, const std::vector<int>& members) {
    const data::Recalled recalled(span_of(readings), members);
    return py::make_tuple(array_of(recalled.diploids), array_of(recalled.support));
  });
  module.def("count_readings", [](const Readings& readings, const std::vector<int>& members,
                                  Array<double>& counts) {
    data::count_readings(span_of(readings), members,
                         {counts.mutable_data(), static_cast<std::size_t>(counts.size())});
  });
}

template <class T>
auto as_array(std::vector<T> VcfRecords::* member) {
  return [member](const VcfRecords& records) { return array_of(records.*member); };
}

}  // namespace

PYBIND11_MODULE(_data, module) {
  translate_errors();
  bind_readings(module);
  py::class_<CallCounter>(module, "CallCounter")
      .def(py::init(&make_counter))
      .def("draw_keys", &draw_keys)
      .def("count_matrix", &count_matrix)
      .def("group_sizes", &CallCounter::group_sizes);
  py::class_<VcfRecords>(module, "VcfRecords")
      .def_readonly("chromosomes", &VcfRecords::chromosomes)
      .def_readonly("names", &VcfRecords::names)
      .def_property_readonly("half_calls", as_array(&VcfRecords::half_calls))
      .def_readonly("bytes", &VcfRecords::bytes)
      .def_property_readonly("run_lengths", as_array(&VcfRecords::run_lengths))
      .def_property_readonly("positions", as_array(&VcfRecords::positions))
      .def_property_readonly("offsets", as_array(&VcfRecords::offsets))
      .def_property_readonly("spans", as_array(&VcfRecords::spans))
      .def_property_readonly("kinds", as_array(&VcfRecords::kinds))
      .def_property_readonly("filtered", as_array(&VcfRecords::filtered))
      .def_property_readonly("alleles", as_array(&VcfRecords::alleles))
      .def_property_readonly("ancestral", as_array(&VcfRecords::ancestral))
      .def_property_readonly("diploids", as_array(&VcfRecords::diploids))
      .def_property_readonly("has_readings", as_array(&VcfRecords::has_readings))
      .def_property_readonly("readings", as_array(&VcfRecords::readings))
      .def_property_readonly("counts", as_array(&VcfRecords::counts));
  py::class_<ScanOptions>(module, "ScanOptions").def(py::init<bool, bool>());
  py::class_<RecordScanner>(module, "RecordScanner")
      .def("scan", &scan)
      .def_property_readonly("counter", &RecordScanner::counter);
  py::class_<VcfScanner, RecordScanner>(module, "VcfScanner")
      .def(py::init<CallCounter, ScanOptions, std::int64_t>());
  py::class_<BcfScanner, RecordScanner>(module, "BcfScanner").def(py::init(&make_bcf_scanner));
  py::class_<TreeCounter>(module, "TreeCounter")
      .def(py::init(&make_tree_counter))
      .def("count", &count_mutations);
}

}  // namespace driftfit::bindings
