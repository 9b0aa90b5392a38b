// Square matrices with a ragged band, and their exponential.
#pragma once

#include <vector>

#include "backend/selection_kernels.hpp"
#include "support/index.hpp"

namespace driftfit::selection {

/// Stored as strips of rows, each dense over the columns that any of its rows needs.
class Band {
 public:
  /// Zero, with room for the entries within `reach` of the diagonal.
  Band(Index size, Index reach);

  /// (row, column) must be within the room.
  double& at(Index row, Index column);

  /// The product, without the outer columns of each strip that are smaller than `negligible`.
  [[nodiscard]] Band times(const Band& right, double negligible) const;

  /// exp(this), by a Taylor series with scaling and squaring, trimmed in the same way.
  [[nodiscard]] Band exponential(double negligible) const;

 private:
  friend class Panels;
  static constexpr Index kStripRows = 12;

  struct Strip {
    Index row, rows, first, end;
    std::vector<double> values;  // column after column

    [[nodiscard]] double* column(Index j) { return values.data() + (j - first) * rows; }
    [[nodiscard]] const double* column(Index j) const { return values.data() + (j - first) * rows; }

    /// The first and past-the-last columns that matter to `count` rows from `offset` on.
    [[nodiscard]] std::pair<Index, Index> extent(Index offset, Index count,
                                                 double negligible) const;
  };

  Band() = default;
  void scale_and_add_identity(double factor);
  [[nodiscard]] double norm() const;

  Index size_ = 0;
  std::vector<Strip> strips_;
};

/// A band in the form that the scan's kernel reads.
class Panels {
 public:
  Panels(const Band& band, double negligible);

  [[nodiscard]] backend::PanelMatrix view() const {
    return {values_.data(), first_.data(), offset_.data()};
  }
  [[nodiscard]] std::size_t bytes() const { return values_.size() * sizeof(double); }

 private:
  std::vector<double> values_;
  Rows first_, offset_{0};
};

}  // namespace driftfit::selection
