#pragma once

#include "plan/plan.hpp"

namespace tidegate {

/// Up to 0.58, Feast keeps whole seconds and skips every write but the first of each. This is the span in
/// which it does so, or one nanosecond for any other feature.
inline Duration span_of_skipped_writes(const FeaturePlan& feature) {
  const bool is_coarse = feature.store && feature.store->layout == StoreLayout::feast &&
                         feature.store->precision > std::chrono::microseconds{1};
  return is_coarse ? feature.store->precision : Duration{1};
}

}  // namespace tidegate
