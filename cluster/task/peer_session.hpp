#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "messages/watches.hpp"

namespace tidegate::cluster {

/// Keeps apart the asks that another task's router sent in different sessions. A router's tickets start over
/// when its task restarts. So incoming tickets are marked with the session's number, and outgoing replies to
/// an earlier session are dropped.
class PeerSession {
 public:
  /// Returns the previous session's open watches, which the caller must end.
  std::set<NeedId> start_session() {
    ++session_;
    return std::exchange(watches_, {});
  }

  void mark(AskBatch& batch) const {
    for (std::uint64_t& ticket : batch.tickets) ticket ^= session_mark();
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

  void unmark(ReplyBatch& batch) const {
    // The asks that one set of replies answers came in one message, and so in one session.
    std::erase_if(batch.needs, [this](Replies& replies) {
      for (std::uint64_t& ticket : replies.tickets) ticket ^= session_mark();
      return replies.tickets.empty() || replies.tickets[0] >> ticket_bits != 0;
    });
  }
  /// Returns false if the wake-up belongs to an earlier session, and must be dropped.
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
