#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "messages/answers.hpp"

namespace tidegate {

/// The part of an answer that depends on the feature's rows, and so can be corrected.
struct AnswerValue {
  Status status = Status::missing;
  EventTime as_of;
  std::string values;  ///< Empty if the need's default applies.

  friend bool operator==(const AnswerValue&, const AnswerValue&) = default;
};

/// One answer of a decision that has been written.
struct ReleasedAnswer {
  std::uint32_t need = 0;  ///< An index into `Topology::needs`.
  std::string id;          ///< The trigger's id. `partition`, `position` and `time` are also the trigger's.
  std::size_t partition = 0;
  Position position;
  EventTime time;
  std::string key;  ///< The key that the need looked up.
  Wait wait = Wait::none;
  EventTime watermark;
  AnswerValue value;
};

/// Sent by a router to the feature partition that gave these answers, if the pipeline has a `corrections`
/// output.
struct ReleasedAnswers {
  std::vector<ReleasedAnswer> answers;
};

}  // namespace tidegate
