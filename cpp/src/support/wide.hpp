// The ladder's scalar types. Slow to compile: include it from as few files as possible.
#pragma once

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_double_fp.hpp>
#include <type_traits>

#include "support/precision.hpp"

namespace driftfit {

using DoubleDouble = boost::multiprecision::cpp_double_double;

template <Precision P>
using BinaryFloat = boost::multiprecision::number<boost::multiprecision::cpp_bin_float<digits(P)>,
                                                  boost::multiprecision::et_off>;

/// Calls use(std::type_identity<Scalar>{}) with the scalar of a rung above double.
template <class Use>
decltype(auto) with_wide_scalar(Precision precision, const Use& use) {
  switch (precision) {
    case Precision::kDigits512:
      return use(std::type_identity<BinaryFloat<Precision::kDigits512>>{});
    case Precision::kDigits128:
      return use(std::type_identity<BinaryFloat<Precision::kDigits128>>{});
    default:
      return use(std::type_identity<DoubleDouble>{});
  }
}

}  // namespace driftfit
