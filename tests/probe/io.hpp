// A probe reads a model from standard input, as __init__.py writes it, and prints JSON.
#pragma once

#include <cmath>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

#include "driftfit/sfs/cells.hpp"
#include "driftfit/sfs/demography.hpp"

namespace driftfit::sfs::probe {

inline std::string read_word() {
  std::string word;
  std::cin >> word;
  return word;
}
inline double read_number() { return std::stod(read_word()); }
inline int read_integer() { return std::stoi(read_word()); }

struct Input {
  Demography demography;
  std::vector<Sample> samples;
  Cells cells;  ///< of the dense spectrum, with the last axis running fastest

  Input() {
    const auto read_shares = [](std::vector<int>& demes, std::vector<Quantity>& proportions) {
      for (int left = read_integer(); left > 0; --left) {
        demes.push_back(read_integer());
        proportions.emplace_back(read_number());
      }
    };
    demography.demes.resize(read_integer());
    for (Deme& deme : demography.demes) {
      deme = {read_word(), {}, read_number()};
      read_shares(deme.ancestors, deme.proportions);
      deme.epochs.resize(read_integer());
      for (Epoch& epoch : deme.epochs) {
        epoch = {read_number(), read_number(), read_number(),
                 read_integer() == 1 ? SizeFunction::kLinear : SizeFunction::kExponential};
      }
    }
    demography.pulses.resize(read_integer());
    for (Pulse& pulse : demography.pulses) {
      pulse = {{}, read_integer(), read_number(), {}};
      read_shares(pulse.sources, pulse.proportions);
    }
    demography.migrations.resize(read_integer());
    for (Migration& migration : demography.migrations)
      migration = {read_integer(), read_integer(), read_number(), read_number(), read_number()};
    samples.resize(read_integer());
    int count = 1;
    for (Sample& sample : samples) {
      sample = {read_integer(), read_number()};
      count *= cells.sizes.emplace_back(read_integer()) + 1;
    }
    for (int cell = 0; cell < count; ++cell) {
      int stride = count;
      for (const int size : cells.sizes) {
        stride /= size + 1;
        cells.derived.push_back(cell / stride % (size + 1));
      }
    }
  }
};

/// A JSON value, as text.
struct Json {
  std::string text;

  Json(double number) : text(std::isinf(number) ? "Infinity" : "0") {
    if (number == 0 || std::isinf(number)) return;
    text.resize(32);
    text.resize(std::snprintf(text.data(), text.size(), "%.17g", number));
  }
  Json(int number) : text(std::to_string(number)) {}
  Json(const std::string& name) : text('"' + name + '"') {}

  template <class T>
  Json(const std::vector<T>& list) : text("[") {
    for (const T& item : list) text += (text.size() > 1 ? "," : "") + Json(item).text;
    text += ']';
  }

  static Json object(const std::vector<std::pair<std::string, Json>>& fields) {
    Json json(0);
    json.text = "{";
    for (const auto& [name, value] : fields)
      json.text += (json.text.size() > 1 ? "," : "") + Json(name).text + ':' + value.text;
    json.text += '}';
    return json;
  }
};

/// Prints what `report` makes of the input, or why it failed.
template <class Report>
int run(const Report& report) try {
  std::cout << report(Input()).text << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace driftfit::sfs::probe
