#include "cluster/task/pending_asks.hpp"

#include <algorithm>

namespace tidegate::cluster {
namespace {

Answer unavailable(NeedId id) {
  return {{Status::unavailable, Wait::timeout}, id};
}

}  // namespace

void PendingAsks::track(AskBatch batch) {
  batch.credit = nullptr;
  const auto shared = std::make_shared<const AskBatch>(std::move(batch));
  for (const std::uint32_t need : shared->needs)
    asks_.emplace(std::pair(need, shared->tickets[0]),
                  Asked{shared, std::vector<bool>(shared->size()), shared->size()});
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
  const Buffer<std::uint64_t>& tickets = asked.batch->tickets;
  const auto* ask = std::ranges::lower_bound(tickets, id.ticket);
  const auto index = static_cast<std::size_t>(ask - tickets.begin());
  if (ask == tickets.end() || *ask != id.ticket || asked.answered[index]) return false;
  asked.answered[index] = true;
  if (--asked.open == 0) asks_.erase(found);
  return true;
}

void PendingAsks::accept(ReplyBatch& replies) {
  for (Replies& some : replies.needs) {
    Selection pending;
    for (std::uint32_t row = 0; row < some.tickets.size(); ++row) {
      if (accept(NeedId{some.tickets[row], some.need})) pending.push_back(row);
    }
    if (pending.size() < some.tickets.size()) some = some.take(pending);
  }
}

Selection PendingAsks::Asked::unanswered() const {
  Selection rows;
  for (std::uint32_t row = 0; row < answered.size(); ++row) {
    if (!answered[row]) rows.push_back(row);
  }
  return rows;
}

std::vector<RemoteMessage> PendingAsks::to_resend() const {
  std::vector<RemoteMessage> again;
  for (const auto& [key, asked] : asks_) {
    AskBatch rest = asked.batch->take(asked.unanswered());
    rest.needs = {key.first};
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
    const AskBatch& batch = *asked.batch;
    const std::uint32_t number = entry.first.first;
    if (is_in_backlog(number, batch.read_at)) return false;
    const Need& need = topology_.needs[number];
    // The timeout starts only when the task fell silent, since until then it was working off a backlog.
    const ArrivalTime start = need.waits_out_backlog ? std::max(batch.read_at, since) : batch.read_at;
    if (const ArrivalTime deadline = start + topology_.timeout(need.trigger); deadline > now) {
      next = std::min(next, deadline);
      return false;
    }
    Replies given_up{number, {}, AnswerColumns(topology_.features[need.plan->feature].width(), asked.open)};
    for (const std::uint32_t row : asked.unanswered()) {
      given_up.answers.set(given_up.tickets.size(), unavailable({}), {});
      given_up.tickets.push_back(batch.tickets[row]);
    }
    replies.push_back({.message = ReplyBatch{{std::move(given_up)}}});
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
