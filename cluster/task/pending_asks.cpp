#include "cluster/task/pending_asks.hpp"

#include <algorithm>

namespace tidegate::cluster {
namespace {

Answer unavailable(NeedId id) {
  return {.id = id, .status = Status::unavailable, .wait = Wait::timeout};
}

}  // namespace

void PendingAsks::track(AskBatch batch) {
  batch.credit = nullptr;
  const std::size_t count = batch.asks.size();
  const std::pair key(batch.need, batch.asks.front().ticket);
  asks_.emplace(key, Asked{std::move(batch), std::vector<bool>(count), count});
}

void PendingAsks::track(const std::vector<Watch>& watches) {
  for (const Watch& watch : watches) watches_.emplace(watch.id, Watched{watch});
}

void PendingAsks::track(const TimedOutWatches& overdue) {
  for (const NeedId id : overdue.needs) {
    const auto found = watches_.find(id);
    if (found != watches_.end()) found->second.overdue = true;
  }
  newly_overdue_ += overdue.needs.size();
}

bool PendingAsks::accept(NeedId id) {
  auto found = asks_.upper_bound({id.need, id.ticket});
  if (found == asks_.begin() || (--found)->first.first != id.need) return false;
  Asked& asked = found->second;
  const auto ask = std::ranges::lower_bound(asked.batch.asks, id.ticket, {}, &Ask::ticket);
  const auto index = static_cast<std::size_t>(ask - asked.batch.asks.begin());
  if (ask == asked.batch.asks.end() || ask->ticket != id.ticket || asked.answered[index]) return false;
  asked.answered[index] = true;
  if (--asked.open == 0) asks_.erase(found);
  return true;
}

void PendingAsks::accept(AnswerBatch& replies) {
  std::erase_if(replies.answers, [&](const Answer& answer) { return !accept(answer.id); });
}

std::vector<RemoteMessage> PendingAsks::to_resend() const {
  std::vector<RemoteMessage> again;
  for (const auto& [key, asked] : asks_) {
    AskBatch rest = asked.batch;
    rest.asks.clear();
    for (std::size_t index = 0; index < asked.answered.size(); ++index) {
      if (!asked.answered[index]) rest.asks.push_back(asked.batch.asks[index]);
    }
    again.push_back({.feature = feature_of(key.first), .message = std::move(rest)});
  }
  for (const auto& [id, watched] : watches_) {
    again.push_back({.feature = feature_of(id.need), .message = std::vector{watched.watch}});
    if (watched.overdue) again.push_back({.feature = feature_of(id.need), .message = TimedOutWatches{{id}}});
  }
  return again;
}

ArrivalTime PendingAsks::expire(ArrivalTime since, ArrivalTime backlog_end, ArrivalTime now,
                                std::vector<RemoteMessage>& replies) {
  const auto is_in_backlog = [&](std::uint32_t need, ArrivalTime read_at) {
    return topology_.needs[need].waits_out_backlog && read_at <= backlog_end;
  };
  ArrivalTime next = ArrivalTime::max();
  std::erase_if(asks_, [&](const auto& entry) {
    const Asked& asked = entry.second;
    const AskBatch& batch = asked.batch;
    if (is_in_backlog(batch.need, batch.read_at)) return false;
    const Need& need = topology_.needs[batch.need];
    // The timeout starts only when the task fell silent, since until then it was working off a backlog.
    const ArrivalTime start = need.waits_out_backlog ? std::max(batch.read_at, since) : batch.read_at;
    if (const ArrivalTime deadline = start + topology_.timeout(need.trigger); deadline > now) {
      next = std::min(next, deadline);
      return false;
    }
    AnswerBatch answers;
    for (std::size_t index = 0; index < batch.asks.size(); ++index) {
      if (asked.answered[index]) continue;
      answers.answers.push_back(unavailable({batch.asks[index].ticket, batch.need, batch.router}));
    }
    replies.push_back({.message = std::move(answers)});
    return true;
  });
  const bool has_backlog_changed = std::exchange(last_backlog_end_, backlog_end) != backlog_end;
  if (std::exchange(newly_overdue_, 0) == 0 && !has_backlog_changed) return next;
  std::erase_if(watches_, [&](const auto& entry) {
    const auto& [id, watched] = entry;
    if (!watched.overdue || is_in_backlog(id.need, watched.watch.read_at)) return false;
    replies.push_back({.message = Wakeup{unavailable(id)}});
    return true;
  });
  return next;
}

}  // namespace tidegate::cluster
