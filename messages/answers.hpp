#pragma once

#include <absl/container/inlined_vector.h>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/column.hpp"
#include "base/failure.hpp"
#include "base/time.hpp"
#include "messages/chunk.hpp"
#include "plan/topology.hpp"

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

/// Reads of one history group, by column: a row for each trigger, which asks for all of `needs`. An ask can
/// be repeated, so it is never saved: after a restart, held triggers ask again.
struct AskBatch {
  std::size_t size() const { return tickets.size(); }
  std::string_view match(std::size_t row) const {
    return matches.empty() ? std::string_view() : matches[row];
  }
  Position own_position(std::size_t row) const {
    return own_positions.empty() ? Position{} : own_positions[row];
  }

  /// A batch of only these rows, without the credit.
  AskBatch take(SelectionView rows) const;

  absl::InlinedVector<std::uint32_t, 4> needs;  ///< Of one look-up.
  std::uint32_t router = 0;
  ArrivalTime read_at;
  /// With `position`, the place of the last trigger, since an ask must not overtake its trigger's own row.
  std::size_t partition = 0;
  Position position;

  Buffer<std::uint64_t> tickets;
  Buffer<std::uint64_t> hashes;
  Buffer<EventTime> times;  ///< Those of the triggers.
  TextColumn keys;
  TextColumn matches;  ///< The suffix of the notification that each waits for. Empty without a `match`.
  /// The trigger's position, where late rows up to there in its own partition can matter. Empty if none can.
  Buffer<Position> own_positions;
  Credit credit;
};

/// How a need was answered.
struct AnswerOutcome {
  Status status = Status::unmet;
  Wait wait = Wait::none;
  bool has_values = false;  ///< Otherwise the need's default stands in for them.
  bool fetched = false;     ///< It comes from an outside store or, while `unmet`, is being read there.

  bool degraded() const {
    return wait == Wait::timeout || (status != Status::found && status != Status::missing);
  }
  bool shows_watermark() const {
    return wait == Wait::timeout || wait == Wait::lagging || wait == Wait::idle;
  }
};

/// One answer by itself, as a trigger that has waited gets it.
struct Answer : AnswerOutcome {
  NeedId id;
  EventTime as_of;      ///< Minus infinity for null.
  EventTime watermark;  ///< For the waits that show it.
  Span values;          ///< Cells, one for each column of its feature's answers.
};

/// The answers to one need, by column.
struct AnswerColumns {
  AnswerColumns() = default;
  /// All are `unmet`.
  AnswerColumns(std::size_t width, std::size_t rows) : outcomes(rows, {}), as_of(rows), values(width, rows) {}

  EventTime watermark(std::size_t row) const { return watermarks.empty() ? EventTime() : watermarks[row]; }
  void set_watermark(std::size_t row, EventTime watermark) {
    if (watermarks.empty()) watermarks = Buffer<EventTime>(as_of.size(), {});
    watermarks[row] = watermark;
  }
  /// One row by itself, without its id. Its values are appended to `bytes`.
  Answer answer(std::size_t row, Bytes& bytes) const;
  /// The inverse.
  void set(std::size_t row, const Answer& answer, std::string_view cells);

  Buffer<AnswerOutcome> outcomes;
  Buffer<EventTime> as_of;       ///< Only set where the status is not `unmet`.
  Buffer<EventTime> watermarks;  ///< Empty until a wait shows one.
  ColumnBatch values;
};

/// The first replies to some asks of one need: each is an answer, or `unmet` if its trigger has to wait.
struct Replies {
  Replies take(SelectionView rows) const;

  std::uint32_t need = 0;
  Buffer<std::uint64_t> tickets;  ///< The columns may be longer than this.
  AnswerColumns answers;
};

/// What a feature partition has for one router.
struct ReplyBatch {
  std::vector<Replies> needs;
  Credit credit;
};

/// Answers that come one by one, from trigger keys and from stores.
struct AnswerBatch {
  std::vector<Answer> answers;
  Bytes bytes;
  Credit credit;

  void add(Answer answer, const Bytes& from) {
    ensure(bytes.size() < Span::max_bytes, "a batch of answers has outgrown its offsets");
    answer.values = bytes.append(from[answer.values]);
    answers.push_back(answer);
  }
  /// Adds an answer whose values are valid JSON in its feature's shape. With empty `json` it has no values.
  void add_json(Answer answer, const FeatureLayout& feature, std::string_view json);
};

/// Appends one row of a feature's answers as JSON.
void append_values_json(Bytes& out, const FeatureLayout& feature, const ColumnBatch& values, std::size_t row);
/// The same from cells.
std::string values_json(const FeatureLayout& feature, std::string_view cells);

/// The answer object of a decision. `values` is JSON: the need's default if the answer has none.
std::string answer_json(const Answer& answer, std::string_view values);

}  // namespace tidegate
