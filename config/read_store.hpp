#pragma once

#include <cstdint>

#include "config/table_reader.hpp"

namespace tidegate {

enum class StoreUse : std::uint8_t { read, write };

/// Reads the `store` of a feature, or of its `publish`. `slice` is its source's slice field.
StorePlan read_store(const TableReader& owner, const FeaturePlan& feature, const std::string& slice,
                     StoreUse use);

/// Adds an error if the feature is published under the same Redis keys as one of the `others`.
void refuse_shared_keys(const TableReader& table, const FeaturePlan& feature,
                        const std::vector<FeaturePlan>& others);

}  // namespace tidegate
