#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "messages/answers.hpp"

namespace tidegate {

/// The part of an answer that rows decide.
struct AnswerValue {
  Status status = Status::missing;
  EventTime as_of;
  std::string values;  ///< Empty for the need's default.

  friend bool operator==(const AnswerValue&, const AnswerValue&) = default;
};

/// One answer of a decision that has been written.
struct ReleasedAnswer {
  std::uint32_t need = 0;  ///< An index into `Topology::needs`.
  std::string id;          ///< The trigger's, as are the next three.
  std::size_t partition = 0;
  Position position;
  EventTime time;
  std::string key;  ///< What the need looked up.
  Wait wait = Wait::none;
  EventTime watermark;
  AnswerValue value;
};

/// From a router to the feature partition that gave them, if the pipeline names `corrections`.
struct ReleasedAnswers {
  std::vector<ReleasedAnswer> answers;
};

}  // namespace tidegate
