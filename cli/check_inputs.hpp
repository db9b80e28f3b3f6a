#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate::cli {

/// Reads the first records of each source that is Parquet or in S3, and warns of what keeps it from them, and
/// of the fields that they lack. These inputs do not grow, so what is wrong with them now will stay so.
std::vector<std::string> whole_file_warnings(const Plan& plan);

}  // namespace tidegate::cli
