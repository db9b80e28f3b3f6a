#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "messages/watches.hpp"

namespace tidegate::cluster {

/// Another task's router, as this task's shards know it. Its tickets start again when it does, so they are
/// marked with the session on the way in, and replies to an earlier session are dropped on the way out.
class PeerSession {
 public:
  /// Returns the watches of the last session, which are to be ended.
  std::set<NeedId> start_session() {
    ++session_;
    return std::exchange(watches_, {});
  }

  void mark(AskBatch& batch) const {
    for (Ask& ask : batch.asks) ask.ticket ^= session_mark();
  }
  void mark(std::vector<Watch>& watches) {
    for (Watch& watch : watches) {
      watch.id.ticket ^= session_mark();
      watches_.insert(watch.id);
    }
  }
  void mark(TimedOutWatches& overdue) const {
    for (NeedId& id : overdue.needs) id.ticket ^= session_mark();
  }

  void unmark(AnswerBatch& batch) const {
    for (Answer& answer : batch.answers) answer.id.ticket ^= session_mark();
    std::erase_if(batch.answers, [](const Answer& answer) { return answer.id.ticket >> ticket_bits != 0; });
  }
  /// Returns false if it is to be dropped.
  bool unmark(Wakeup& wakeup) {
    const bool is_current = watches_.erase(wakeup.answer.id) > 0;
    wakeup.answer.id.ticket ^= session_mark();
    return is_current;
  }

 private:
  static constexpr unsigned ticket_bits = 48;
  std::uint64_t session_mark() const { return session_ << ticket_bits; }

  std::uint64_t session_ = 0;
  std::set<NeedId> watches_;
};

}  // namespace tidegate::cluster
