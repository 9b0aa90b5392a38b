// The three readings of a program, for any scalar. Every operation but a migration is bilinear, so
// its tangent is the same operation twice, and its adjoint the same with two operands swapped.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <vector>

#include "backend/context.hpp"
#include "migration/migration_solver.hpp"
#include "sfs/neutral/program/tables.hpp"
#include "support/scramble.hpp"

namespace driftfit::sfs {

template <class T>
class InterpreterIn final : public Interpreter {
 public:
  /// Double precision runs on the inputs' device. On the CPU it works in `storage`, unless null.
  InterpreterIn(const ProgramInputs& inputs, Storage<T>* storage)
      : inputs_(inputs),
        buffers_(inputs.program.buffers),
        operations_(inputs.program.operations),
        context_(kDouble ? inputs.execution.device : Device::kCpu, inputs.execution),
        arena_(context_, storage != nullptr && context_.on_host() ? *storage : own_storage_,
               arena_size()),
        values_(buffers_.size()),
        last_read_(buffers_.size()),
        first_write_(buffers_.size()) {
    std::vector<char> kept(buffers_.size());
    for (const Operation& operation : operations_) {
      const auto [out, left, right] = buffers_of(operation);
      last_read_[left] = last_read_[right] = &operation;
      if (first_write_[out] == nullptr) first_write_[out] = &operation;
      if (inputs.differentiable && buffers_[right].varies && !operation.migration) kept[left] = 1;
      if (inputs.differentiable && (buffers_[left].varies || operation.migration)) kept[right] = 1;
    }
    for (const Operation& operation : operations_) {
      const auto [out, left, right] = buffers_of(operation);
      for (const int buffer : {left, right}) load(buffer);
      run(operation);
      if (inputs.truncation.draw > 0 && out != Program::kResult) perturb(out);
      for (const int buffer : {left, right}) {
        if (last_read_[buffer] == &operation && kept[buffer] == 0) release(values_, buffer);
      }
    }
  }

  void values(std::span<double> out) const override { read_result(values_, out); }

  void tangent(int parameter, std::span<double> out) override {
    Reading slopes(buffers_.size());
    for (const Operation& operation : operations_) {
      const auto [result, left, right] = buffers_of(operation);
      for (const int buffer : {left, right}) {
        if (slopes[buffer] != nullptr ||
            std::ranges::count(buffers_[buffer].parameters, parameter) == 0)
          continue;
        write(slopes, buffer, [&](std::span<T> slope) {
          compute_table<T>(inputs_, *buffers_[buffer].table, parameter,
                           [&](std::size_t i, const Dual<T>& number) { slope[i] = number.slope; });
        });
      }
      if (!operation.migration) {
        if (slopes[left] != nullptr) contract(operation, kOut, slopes, slopes, values_);
        if (slopes[right] != nullptr) contract(operation, kOut, slopes, values_, slopes);
      } else if constexpr (kDouble) {
        if (slopes[left] != nullptr || slopes[right] != nullptr) {
          solvers_.at(&operation)
              .tangent(slopes[left], values_[right], slopes[right], zeroed(slopes, result));
        }
      }
      for (const int buffer : {left, right}) {
        if (last_read_[buffer] == &operation) release(slopes, buffer);
      }
    }
    read_result(slopes, out);
    release_all(slopes);
  }

  void add_gradient(std::span<const double> weights, std::span<double> gradient) override {
    Reading adjoints(buffers_.size());
    write(adjoints, Program::kResult,
          [&](std::span<T> out) { std::ranges::copy(weights, out.begin()); });
    for (const Operation& operation : operations_ | std::views::reverse) {
      const auto [out, left, right] = buffers_of(operation);
      if (adjoints[out] == nullptr) continue;
      if (!operation.migration) {
        if (buffers_[left].varies) contract(operation, kLeft, adjoints, adjoints, values_);
        if (buffers_[right].varies) contract(operation, kRight, adjoints, values_, adjoints);
      } else if constexpr (kDouble) {
        const auto wanted = [&](int buffer) {
          return buffers_[buffer].varies ? zeroed(adjoints, buffer) : nullptr;
        };
        solvers_.at(&operation).adjoint(adjoints[out], values_[right], wanted(left), wanted(right));
      }
      if (first_write_[out] == &operation) release(adjoints, out);
    }
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      const auto& table = buffers_[buffer].table;
      if (adjoints[buffer] == nullptr || !table) continue;
      const T* const adjoint = context_.read(adjoints[buffer], buffers_[buffer].size, staged_);
      for (const int parameter : buffers_[buffer].parameters) {
        T total = 0;
        compute_table<T>(inputs_, *table, parameter, [&](std::size_t i, const Dual<T>& number) {
          total += adjoint[i] * number.slope;
        });
        gradient[parameter] += static_cast<double>(total);
      }
    }
    release_all(adjoints);
  }

 private:
  static constexpr bool kDouble = std::is_same_v<T, double>;  // migration is solved in no other
  static constexpr int kOut = backend::kOut, kLeft = backend::kLeft, kRight = backend::kRight;

  using Reading = std::vector<T*>;  // each buffer's elements; null stands for zeros

  static std::array<int, 3> buffers_of(const Operation& operation) {
    return {operation.operands[0].buffer, operation.operands[1].buffer,
            operation.operands[2].buffer};
  }

  [[nodiscard]] Index arena_size() const {
    Index size = 0;
    for (const Buffer& buffer : buffers_) size += Arena<T>::padded(buffer.size);
    return inputs_.differentiable ? 2 * size : size;
  }

  void load(int buffer) {
    const auto& table = buffers_[buffer].table;
    if (!table || values_[buffer] != nullptr) return;
    if (auto cached = cached_table<T>(inputs_, *table)) {
      values_[buffer] =
          const_cast<T*>(context_.resident(cached.get(), buffers_[buffer].size));  // only read
      cached_.push_back(std::move(cached));
    } else {
      write(values_, buffer, [&](std::span<T> out) { fill_table(inputs_, *table, out); });
    }
  }

  template <class Fill>
  void write(Reading& reading, int buffer, const Fill& fill) {
    reading[buffer] = arena_.allocate(buffers_[buffer].size);
    context_.write(reading[buffer], buffers_[buffer].size, fill);
  }

  T* zeroed(Reading& reading, int buffer) {
    if (reading[buffer] == nullptr) {
      reading[buffer] = arena_.allocate(buffers_[buffer].size);
      context_.zero(reading[buffer], buffers_[buffer].size);
    }
    return reading[buffer];
  }

  void release(Reading& reading, int buffer) {
    if (reading[buffer] != nullptr) arena_.release(std::exchange(reading[buffer], nullptr));
  }

  void release_all(Reading& reading) {
    for (int buffer = 0; buffer < std::ssize(reading); ++buffer) release(reading, buffer);
  }

  void read_result(const Reading& reading, std::span<double> out) const {
    if (reading[Program::kResult] == nullptr) return std::fill(out.begin(), out.end(), 0);
    const T* const result = context_.read(reading[Program::kResult], std::ssize(out), staged_);
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<double>(result[i]);
  }

  // Adds to operand `target`, in `written`, the product of the two that then stand left and right.
  void contract(const Operation& operation, int target, Reading& written, const Reading& left,
                const Reading& right) {
    std::array<Operand, 3> operands = operation.operands;
    std::swap(operands[kOut], operands.at(target));
    if (target != kOut) swapped_ = operation.nest.writing(target);
    const backend::Nest& nest = target == kOut ? operation.nest : swapped_;
    const int buffer = operands[kOut].buffer;
    const Index size = buffers_[buffer].size;
    const bool overwrite = written[buffer] == nullptr && nest.fills(size);
    if (overwrite) written[buffer] = arena_.allocate(size);
    const auto at = [&](const Reading& reading, int i) {
      return reading[operands.at(i).buffer] + operands.at(i).offset;
    };
    zeroed(written, buffer);
    context_.contract<T>({at(written, kOut), at(left, kLeft), at(right, kRight), &nest, !overwrite},
                         size - operands[kOut].offset);
  }

  void run(const Operation& operation) {
    if (!operation.migration) return contract(operation, kOut, values_, values_, values_);
    [[maybe_unused]] const MigrationLayout& layout = *operation.migration;
    if constexpr (kDouble) {
      const auto [out, left, right] = buffers_of(operation);
      const Event& event = inputs_.timeline.events[operation.event];
      const auto made = solvers_.try_emplace(&operation, layout, operation.nest, event,
                                             inputs_.truncation.schedules.at(operation.event),
                                             describe(event, inputs_.demography), context_);
      made.first->second.solve(values_[left], values_[right], zeroed(values_, out),
                               inputs_.differentiable && buffers_[right].varies);
      if (!inputs_.differentiable) solvers_.clear();
    }
  }

  // Noise of the size of a product's rounding. That of the tables acts on one axis at a time, so
  // where the terms cancel on two axes it enters only as its square, unlike rounding. The origin
  // stays exact, as migration needs.
  void perturb(int buffer) {
    constexpr Index kRun = 509;  // a prime, so that it matches no stride
    static const std::vector<double> factors = rounding_noise(2 * kRun);
    const double* const own = &factors[scramble(scramble(inputs_.truncation.draw) + buffer) % kRun];
    const Index size = buffers_[buffer].size;
    const T* const exact = context_.read(values_[buffer], size, staged_);
    context_.write(values_[buffer], size, [&](std::span<T> noisy) {
      noisy[0] = exact[0];
      for (Index i = 1; i < size; i += kRun)
        std::transform(exact + i, exact + std::min(i + kRun, size), own, &noisy[i],
                       std::multiplies<>());
    });
  }

  ProgramInputs inputs_;
  const std::vector<Buffer>& buffers_;
  const std::vector<Operation>& operations_;
  backend::Context context_;
  Storage<T> own_storage_;
  Arena<T> arena_;
  Reading values_;
  std::vector<const Operation*> last_read_, first_write_;
  std::vector<std::shared_ptr<const T>> cached_;
  std::map<const Operation*, MigrationSolver> solvers_;
  backend::Nest swapped_;
  mutable std::vector<T> staged_;
};

}  // namespace driftfit::sfs
