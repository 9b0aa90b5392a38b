// The XLA FFI behind driftfit.jax. One handler runs any function from a vector to a vector, for
// each row of a batch. A compiled program names its function by a number, and shares ownership of
// it from the moment that XLA loads the program.
#include <xla/ffi/api/ffi.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "common.hpp"
#include "driftfit/selection/likelihood.hpp"
#include "driftfit/sfs/expectation.hpp"
#include "driftfit/sfs/likelihood.hpp"
#include "support/parallel.hpp"
#include "support/text.hpp"

namespace driftfit::bindings {
namespace {

namespace ffi = xla::ffi;
using Numbers = std::span<const double>;
using Vector = std::vector<double>;

/// The parameters that a caller gives. The others stay in double, even if the caller is not.
struct Arguments {
  Vector defaults;
  std::vector<std::size_t> slots;
  int threads;  ///< that share the rows of a batch
  bool raises;  ///< else values that the core refuses give NaN

  [[nodiscard]] Vector all(Numbers given) const {
    Vector merged = defaults;
    for (std::size_t i = 0; i < slots.size(); ++i) merged.at(slots[i]) = given[i];
    return merged;
  }

  /// Appends the derivatives in the given parameters to `out`.
  [[nodiscard]] Vector picked(const Vector& gradient, Vector out = {}) const {
    for (const std::size_t slot : slots) out.push_back(gradient.at(slot));
    return out;
  }
};

// XLA's threads flush subnormal numbers to zero, which the core's wide arithmetic does not expect.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

struct Function {
  std::size_t inputs, outputs;
  Arguments arguments;
  std::function<Vector(const Arguments&, Numbers)> compute;
  std::int64_t number = 0;

  [[nodiscard]] Vector apply(Numbers in, std::size_t rows) const {
    require<InputError>(in.size() == rows * inputs, "expected ", rows * inputs, " inputs");
    const DefaultFloatingPoint environment;
    const int threads = rows > 1 ? Execution{arguments.threads, {}}.thread_count() : 1;
    Vector out(rows * outputs);
    parallel_for(rows, threads, [&](std::size_t row, int /*worker*/) {
      std::ranges::copy(guarded(in.subspan(row * inputs, inputs)), out.data() + row * outputs);
    });
    return out;
  }

  [[nodiscard]] Vector guarded(Numbers in) const {
    try {
      return compute(arguments, in);
    } catch (const ModelError&) {
      if (arguments.raises) throw;
    } catch (const LimitError&) {
      if (arguments.raises) throw;
    }
    return Vector(outputs, NAN);
  }
};

struct Registry {
  std::mutex mutex;
  std::map<std::int64_t, std::weak_ptr<const Function>> functions;
  std::int64_t last = 0;
};

Registry& registry = *new Registry;  // XLA's threads can outlive static objects

std::shared_ptr<Function> registered(Function function) {
  const std::scoped_lock lock(registry.mutex);
  std::erase_if(registry.functions, [](const auto& entry) { return entry.second.expired(); });
  function.number = ++registry.last;
  auto shared = std::make_shared<Function>(std::move(function));
  registry.functions[registry.last] = shared;
  return shared;
}

struct Loaded {
  static inline ffi::TypeId id{};
  std::shared_ptr<const Function> function;
};

ffi::ErrorOr<std::unique_ptr<Loaded>> load(std::int64_t number) {
  const std::scoped_lock lock(registry.mutex);
  auto function = registry.functions[number].lock();
  if (function) return std::make_unique<Loaded>(Loaded{std::move(function)});
  return ffi::Unexpected(ffi::Error(ffi::ErrorCode::kNotFound,
                                    "the driftfit function that this program calls is gone"));
}

using Buffers = std::vector<ffi::AnyBuffer>;

std::size_t element_count(const Buffers& buffers) {
  std::size_t count = 0;
  for (const ffi::AnyBuffer& buffer : buffers) count += buffer.element_count();
  return count;
}

/// Calls visit(element, its place) with the buffers set side by side, as a table of `rows` rows.
template <class Visit>
void for_each_element(const Buffers& buffers, std::size_t rows, const Visit& visit) {
  for (std::size_t row = 0, place = 0; row < rows; ++row) {
    for (const ffi::AnyBuffer& buffer : buffers) {
      const std::size_t width = buffer.element_count() / rows;
      for (std::size_t i = row * width; i < (row + 1) * width; ++i, ++place) {
        if (buffer.element_type() == ffi::F32) {
          visit(buffer.typed_data<float>()[i], place);
        } else {
          visit(buffer.typed_data<double>()[i], place);
        }
      }
    }
  }
}

// Each scalar is a buffer of its own: XLA would compile a kernel for each slice of a vector.
ffi::Error execute(Loaded* loaded, ffi::RemainingArgs arguments, ffi::RemainingRets results) {
  try {
    Buffers in, out;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      in.push_back(*arguments.get<ffi::AnyBuffer>(i));
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      out.push_back(**results.get<ffi::AnyBuffer>(i));
    }
    const Function& function = *loaded->function;
    const std::size_t rows = element_count(out) / std::max<std::size_t>(function.outputs, 1);
    Vector inputs(element_count(in));
    for_each_element(in, rows, [&](double value, std::size_t place) { inputs[place] = value; });
    const Vector outputs = rows == 0 ? Vector() : function.apply(inputs, rows);
    for_each_element(out, rows, [&](auto& value, std::size_t place) { value = outputs[place]; });
    return ffi::Error::Success();
  } catch (const Error& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const py::error_already_set&) {
    return {ffi::ErrorCode::kCancelled, "interrupted"};
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

XLA_FFI_DEFINE_HANDLER(kLoad, load, ffi::Ffi::BindInstantiate().Attr<std::int64_t>("function"));
XLA_FFI_DEFINE_HANDLER(kExecute, execute,
                       ffi::Ffi::Bind().Ctx<ffi::State<Loaded>>().RemainingArgs().RemainingRets());

/// A function, and the function that its reverse pass needs.
using Pair = std::pair<std::shared_ptr<Function>, std::shared_ptr<Function>>;

/// `evaluate(parameters, with_gradient)` gives a value and its gradient in all the parameters.
/// The pair gives the value, and the value followed by the gradient.
template <class Evaluate>
Pair scalar_functions(const Arguments& arguments, const Evaluate& evaluate) {
  const auto make = [&](bool with_gradient) {
    const std::size_t count = arguments.slots.size();
    return registered(
        {count, with_gradient ? 1 + count : 1, arguments, [=](const Arguments& own, Numbers in) {
           const auto [value, gradient] = evaluate(own.all(in), with_gradient);
           return with_gradient ? own.picked(gradient, {value}) : Vector{value};
         }});
  };
  return {make(false), make(true)};
}

Pair sfs_loglik(const Arguments& arguments, const sfs::Likelihood& likelihood) {
  return scalar_functions(arguments, [likelihood](const Vector& all, bool with_gradient) {
    using enum sfs::Derivatives;
    sfs::Evaluation result = likelihood.evaluate(all, with_gradient ? kGradient : kNone);
    return std::pair(result.loglik, std::move(result.gradient));
  });
}

/// The parameters are Ne, h, age, start, then each s. Only a given age or start counts.
Pair series_loglik(const Arguments& arguments, const selection::Likelihood& likelihood,
                   double offset, double oldest_age) {
  constexpr std::size_t kNe = 0, kH = 1, kAge = 2, kStart = 3, kFirstS = 4;
  const bool aged = std::ranges::count(arguments.slots, kAge) > 0;
  const bool started = std::ranges::count(arguments.slots, kStart) > 0;
  return scalar_functions(arguments, [=](const Vector& all, bool with_gradient) {
    const auto optional = [&](bool given, std::size_t slot) {
      return given ? std::optional(all.at(slot)) : std::nullopt;
    };
    const selection::Parameters parameters{all.at(kNe), Vector(all.begin() + kFirstS, all.end()),
                                           all.at(kH), optional(aged, kAge),
                                           optional(started, kStart)};
    require<ModelError>(!(parameters.age > oldest_age), "the age is ", all[kAge],
                        ", but the population has migrants until ", oldest_age, " generations ago");
    if (!with_gradient) return std::pair(offset + likelihood.value(parameters), Vector());
    const auto [value, slope] = likelihood.value_and_gradient(parameters);
    Vector gradient{slope.ne, slope.h, slope.age.value_or(0), slope.start.value_or(0)};
    gradient.insert(gradient.end(), slope.s.begin(), slope.s.end());
    return std::pair(offset + value, gradient);
  });
}

/// The second function takes the parameters followed by a weight for each cell.
Pair expected_sfs(const Arguments& arguments, const sfs::Expectation& expectation) {
  const std::size_t count = arguments.slots.size(), cells = expectation.cell_count();
  const auto values = [=](const Arguments& own, Numbers in) {
    return expectation.values(own.all(in));
  };
  const auto pullback = [=](const Arguments& own, Numbers in) {
    return own.picked(expectation.gradient(own.all(in), in.subspan(count)));
  };
  return {registered({count, cells, arguments, values}),
          registered({count + cells, count, arguments, pullback})};
}

Array<double> call(const Function& function, const Array<double>& in, std::size_t rows) {
  return array_of(without_gil([&] { return function.apply(span_of(in), rows); }));
}

}  // namespace
}  // namespace driftfit::bindings

PYBIND11_MODULE(_ffi, module) {
  using namespace driftfit::bindings;
  using namespace pybind11::literals;
  translate_errors();
  py::class_<Arguments>(module, "Arguments")
      .def(py::init<Vector, std::vector<std::size_t>, int, bool>(), "defaults"_a, "slots"_a,
           "threads"_a, "raises"_a);
  py::class_<Function, std::shared_ptr<Function>>(module, "Function")
      .def_readonly("number", &Function::number)
      .def("__call__", call);
  module.def("sfs_loglik", sfs_loglik);
  module.def("series_loglik", series_loglik);
  module.def("expected_sfs", expected_sfs);

  static auto type_info = ffi::MakeTypeInfo<Loaded>();
  module.attr("STATE") =
      py::dict("type_id"_a = py::capsule(&Loaded::id), "type_info"_a = py::capsule(&type_info));
  module.attr("HANDLER") = py::dict("instantiate"_a = py::capsule(reinterpret_cast<void*>(kLoad)),
                                    "execute"_a = py::capsule(reinterpret_cast<void*>(kExecute)));
}
