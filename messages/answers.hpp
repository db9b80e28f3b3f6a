#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/time.hpp"
#include "messages/credit.hpp"

namespace tidegate {

/// The numbers of both are part of the state format. `unmet` is no answer yet: the need has to wait.
enum class Status : std::uint8_t { found, missing, stale, expired, partial, unavailable, unmet };
enum class Wait : std::uint8_t { complete, ingested, caught_up, idle, timeout, lagging, none };

inline constexpr std::array<std::string_view, 6> status_names{"found",   "missing", "stale",
                                                              "expired", "partial", "unavailable"};
inline constexpr std::array<std::string_view, 7> wait_names{"complete", "ingested", "caught_up", "idle",
                                                            "timeout",  "lagging",  "none"};

/// Names one need of one held trigger.
struct NeedId {
  std::uint64_t ticket = 0;  ///< The trigger's number in its router's ledger.
  std::uint32_t need = 0;    ///< An index into `Topology::needs`.
  std::uint32_t router = 0;

  friend auto operator<=>(const NeedId&, const NeedId&) = default;
};

/// An idempotent read of a feature. It is never stored: after a restart, held triggers ask again.
struct Ask {
  std::uint64_t ticket = 0;
  std::uint64_t hash = 0;
  EventTime time;  ///< The trigger's.
  Span key;
  Span match;
  Position own_position;  ///< The trigger's, if late rows up to there in its own partition can matter.
};

/// Asks of one need, from one router to one feature partition.
struct AskBatch {
  std::uint32_t need = 0;
  std::uint32_t router = 0;
  ArrivalTime read_at;
  std::size_t partition = 0;  ///< With `position`, the last trigger: an ask must not overtake its own row.
  Position position;
  std::vector<Ask> asks;
  Bytes bytes;
  Credit credit;
};

struct Answer {
  NeedId id;
  EventTime as_of;      ///< Minus infinity for null.
  EventTime watermark;  ///< For the waits that show it.
  Span values;          ///< Empty for the need's default.
  Status status = Status::unmet;
  Wait wait = Wait::none;
  bool fetched = false;  ///< It comes from an outside store or, while `unmet`, is being read there.

  bool degraded() const {
    return wait == Wait::timeout || (status != Status::found && status != Status::missing);
  }
};

struct AnswerBatch {
  std::vector<Answer> answers;
  Bytes bytes;
  Credit credit;

  void add(Answer answer, const Bytes& from) {
    ensure(bytes.size() < Span::max_bytes, "a batch of answers has outgrown its offsets");
    answer.values = bytes.append(from[answer.values]);
    answers.push_back(answer);
  }
};

/// The answer object of a decision. `values` is the need's default if the answer has none.
std::string answer_json(const Answer& answer, std::string_view values);

}  // namespace tidegate
