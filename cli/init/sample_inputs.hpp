#pragma once

#include <string>
#include <vector>

namespace tidegate {

/// One source among the arguments of `tidegate init`.
struct SampleInput {
  std::string path;  ///< The argument; of rolled files, the first.
  std::string
      rolled;  ///< The glob of files that differ only in a date or an hour. Empty for any other input.
  std::string encoding;
};

/// Joins the files that differ only in a date or an hour, whether the shell has expanded their glob or not.
std::vector<SampleInput> group_sample_inputs(const std::vector<std::string>& arguments,
                                             const std::string& encoding);

}  // namespace tidegate
