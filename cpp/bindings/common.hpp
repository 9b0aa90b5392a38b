// What every extension module needs: errors, Ctrl-C, NumPy arrays and structs as tuples.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "driftfit/errors.hpp"
#include "driftfit/execution.hpp"

namespace driftfit::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> vector_of(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
Array<T> array_of(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

/// The base of a type_caster that takes a struct from a tuple of its fields.
template <class Struct, class... Fields>
struct FromTuple {
  PYBIND11_TYPE_CASTER(Struct, py::detail::const_name("tuple"));

  bool load(py::handle source, bool convert) {
    py::detail::make_caster<std::tuple<Fields...>> fields;
    if (!fields.load(source, convert)) return false;
    value = std::make_from_tuple<Struct>(py::detail::cast_op<std::tuple<Fields...>>(fields));
    return true;
  }
};

template <class Compute>
auto without_gil(const Compute& compute) {
  const py::gil_scoped_release released;
  return compute();
}

/// The same for a whole call, none of whose arguments is an array.
using WithoutGil = py::call_guard<py::gil_scoped_release>;

/// Raises the core's errors as the classes of the same name in driftfit.errors.
inline void translate_errors() {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](const char* name, const Error& error) {
      py::set_error(py::module_::import("driftfit.errors").attr(name), error.what());
    };
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      raise("InputError", error);
    } catch (const ModelError& error) {
      raise("ModelError", error);
    } catch (const LimitError& error) {
      raise("LimitError", error);
    } catch (const DeviceError& error) {
      raise("DeviceError", error);
    }
  });
}

using DeviceName = std::optional<std::string>;

/// With no name, the one in the environment variable DRIFTFIT_DEVICE, or else the CPU.
inline Device device_of(const DeviceName& name) {
  const char* const preset = std::getenv("DRIFTFIT_DEVICE");
  return device_named(name.value_or(preset == nullptr ? "cpu" : preset));
}

/// An Execution for use with the GIL released, which looks for Ctrl-C twenty times a second.
inline Execution interruptible(int threads, Device device = Device::kCpu) {
  return {.threads = threads,
          .poll =
              [] {
                using Clock = std::chrono::steady_clock;
                thread_local Clock::time_point last = Clock::now();
                if (Clock::now() - last < std::chrono::milliseconds(50)) return;
                last = Clock::now();
                if (Py_IsInitialized() == 0) return;
                const py::gil_scoped_acquire gil;
                if (PyErr_CheckSignals() != 0) throw py::error_already_set();
              },
          .device = device};
}

}  // namespace driftfit::bindings
