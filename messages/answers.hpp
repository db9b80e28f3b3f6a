#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/time.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

/// The `status` of an answer. `unmet` means that there is no answer yet, so the need has to wait. The numbers
/// are part of the state format.
enum class Status : std::uint8_t { found, missing, stale, expired, partial, unavailable, unmet };
/// Why a need stopped waiting: the `wait` of an answer. The numbers are part of the state format.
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
  EventTime time;  ///< The trigger's event time.
  Span key;
  Span match;
  /// The trigger's position. Set only if late rows up to there in the trigger's own partition can change the
  /// answer.
  Position own_position;
};

/// Asks of one need, from one router to one feature partition.
struct AskBatch {
  std::uint32_t need = 0;
  std::uint32_t router = 0;
  ArrivalTime read_at;
  /// The partition and position of the batch's last trigger. An ask must not overtake the row that its own
  /// record made.
  std::size_t partition = 0;
  Position position;
  std::vector<Ask> asks;
  Bytes bytes;
  Credit credit;
};

/// The reply to an Ask. Its values are in the bytes of the message that carries it.
struct Answer {
  NeedId id;
  EventTime as_of;      ///< Minus infinity for null.
  EventTime watermark;  ///< Shown in the decision after the waits `timeout`, `lagging` and `idle`.
  Span values;          ///< Empty if the need's default applies.
  Status status = Status::unmet;
  Wait wait = Wait::none;
  /// The values come from an external store or, while `unmet`, are being read from it.
  bool fetched = false;

  bool degraded() const {
    return wait == Wait::timeout || (status != Status::found && status != Status::missing);
  }
};

/// Answers on their way to one router.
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
