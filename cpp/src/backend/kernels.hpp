// The hot primitives, in double precision. The algorithms reach them on the CPU through this table,
// of which each instruction set has one. context.hpp and offload.hpp choose between it and a GPU.
#pragma once

#include <functional>
#include <vector>

#include "backend/contraction.hpp"
#include "backend/selection_kernels.hpp"
#include "migration/solver/system.hpp"

namespace driftfit::backend {

/// A matrix whose element (i, j) lies at data[i * row_stride + j * column_stride]. One stride is 1.
template <class T>
struct Strided {
  T* data;
  Index row_stride;
  Index column_stride = 1;
};

/// out (rows x columns) = left (rows x depth) * right (depth x columns), or out += that.
/// `out` has a column stride of 1 and overlaps neither factor.
struct MatrixProduct {
  Index rows, columns, depth;
  Strided<const double> left, right;
  Strided<double> out;
  bool accumulate = false;
};

struct Kernels {
  const char* name;
  void (*contract)(const Contraction<double>&);
  /// Solves one column, calling `poll` between strides. Returns false if it does not converge.
  bool (*migrate)(const migration::System&, Index column, migration::Stages* scratch,
                  const std::function<void()>& poll);
  /// The sum of weights[i] * ln(values[i]).
  double (*weighted_logs)(const double* weights, const double* values, Index count);
  void (*multiply)(const MatrixProduct&);
  SelectionKernels selection;
};

/// Every implementation that this CPU can run, fastest first.
const std::vector<const Kernels*>& available_kernels();

/// The fastest implementation, or the one that the environment variable DRIFTFIT_ISA names.
const Kernels& kernels();

}  // namespace driftfit::backend
