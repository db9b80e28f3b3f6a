#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"

namespace tidegate {

/// What one version of a cluster's pipeline has, in the order in which that version's messages number it.
/// A place decides which task runs a part, and stays with the part through every change of the pipeline.
struct TaskLayout {
  struct Part {
    std::string name;
    std::uint64_t place = 0;

    TIDEGATE_FIELDS(name, place)
  };

  struct Feature {
    std::string name;
    std::uint64_t place = 0;  ///< That of its publisher.
    Part rows;                ///< Its row set, under a name that no rebuilt one takes, and its table stage.
    bool is_derived = false;  ///< Its source is made from a trigger.

    TIDEGATE_FIELDS(name, place, rows, is_derived)
  };

  std::vector<Part> sources;
  std::vector<Feature> features;
  std::vector<Part> tables;  ///< Those of `[finalize]`.

  TIDEGATE_FIELDS(sources, features, tables)
};

}  // namespace tidegate
