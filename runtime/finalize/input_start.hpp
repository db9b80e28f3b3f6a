#pragma once

#include "base/time.hpp"

namespace tidegate {

/// How far back the input of a backfill reaches. Each time is infinite until there is one.
struct InputStart {
  EventTime record = EventTime::max();  ///< The oldest that was looked at.
  EventTime line = EventTime::max();    ///< The oldest that was made of the records.
};

}  // namespace tidegate
