#include <absl/container/flat_hash_map.h>

#include <fmt/format.h>
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "actors/inspect/pending_request.hpp"
#include "actors/inspect/probes.hpp"
#include "actors/trigger/router.hpp"
#include "actors/trigger/router_metrics.hpp"
#include "base/display_text.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

using Kind = AdminRequest::Kind;

/// Keeps only the `count` least items, in order.
template <class Item, class Less>
void keep_least(std::vector<Item>& items, std::uint64_t count, Less less) {
  const auto last = items.begin() + static_cast<std::ptrdiff_t>(std::min(count, items.size()));
  std::partial_sort(items.begin(), last, items.end(), less);
  items.erase(last, items.end());
}

std::string_view what_it_waits_for(const Need& need, const Answer& answer, bool is_waiting) {
  if (answer.fetched) return "store";
  if (!is_waiting || need.until == Until::caught_up) return "backlog";
  return need.until == Until::ingested ? "notification" : "watermark";
}

/// Builds one router's part of the response to an admin request.
class RouterReport {
 public:
  RouterReport(const Probe& probe, const Router& router, const Topology& topology)
      : probe_(probe),
        pending_(*probe.pending),
        request_(pending_.request),
        router_(router),
        topology_(topology),
        triggers_(topology.plan.triggers) {}

  std::vector<KeyProbe> post() {
    const Kind kind = request_.kind;
    if (kind == Kind::actors || kind == Kind::inspect) list_keys();
    if (kind == Kind::status || kind == Kind::top || kind == Kind::pending) add_counts();
    if (kind == Kind::top) add_hot_keys();
    if (kind == Kind::pending) add_oldest();
    if (kind == Kind::why) find_id();
    pending_.post(std::move(response_));
    return std::move(key_probes_);
  }

 private:
  template <class Visit>
  void for_each_held(std::size_t trigger, Visit visit) const {
    for (const auto& entry : router_.ledger(trigger).batches()) {
      const HeldBatch& held = *entry.second;
      for (std::size_t index = 0; index < held.size(); ++index) {
        if (!held.slot(index).released) visit(held, index);
      }
    }
  }

  /// A look-up that is under way for a deferred need of a trigger, or none.
  Ledger::Entry lookup_for(const HeldBatch& held, std::size_t index, std::size_t number) const {
    if (held.asks_for(number)) return {};
    const std::size_t need = held.first_need() + number;
    const auto [of_need, is_new] = lookups_.try_emplace(need);
    for (const auto& entry : router_.lookups_of(need).batches()) {
      if (!is_new) break;
      HeldBatch& lookups = *entry.second;
      for (std::size_t row = 0; row < lookups.size(); ++row) {
        if (!lookups.slot(row).released)
          of_need->second.try_emplace(lookups.parent(row).ticket, Ledger::Entry{&lookups, row});
      }
    }
    const auto found = of_need->second.find(held.ticket(index));
    return found == of_need->second.end() ? Ledger::Entry{} : found->second;
  }

  /// The latest deadline of a trigger and of its look-ups. It is minus infinity if none of them waits in a
  /// key's actor.
  ArrivalTime deadline_of(const HeldBatch& held, std::size_t index) const {
    ArrivalTime deadline = held.slot(index).keyed ? held.deadline(index) : ArrivalTime();
    for (std::size_t number = 0; number < held.answers().size(); ++number) {
      const Ledger::Entry lookup = lookup_for(held, index, number);
      if (lookup.batch != nullptr) deadline = std::max(deadline, lookup.batch->deadline(lookup.index));
    }
    return deadline;
  }

  /// How many triggers wait in each key's actor.
  std::vector<std::pair<std::string_view, std::size_t>> keys_of(std::size_t trigger) const {
    absl::flat_hash_map<std::string_view, std::size_t> keys;
    for_each_held(trigger, [&](const HeldBatch& held, std::size_t index) {
      if (deadline_of(held, index) != ArrivalTime()) ++keys[held.batch().key(index)];
    });
    return {keys.begin(), keys.end()};
  }

  void list_keys() {
    const bool lists = request_.kind == Kind::actors;
    if (lists && !request_.name.empty() && request_.name != "trigger_key") return;
    for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
      const std::string prefix = "trigger_key/" + triggers_[trigger].name + "/";
      if (!lists && !request_.name.starts_with(prefix)) continue;
      std::vector<KeyProbe> keys;
      for (const auto& [key, held] : keys_of(trigger)) {
        std::string name = display_key(key);
        if (!lists && request_.name.compare(prefix.size(), std::string::npos, name) != 0) continue;
        keys.push_back({trigger, std::string(key), {.name = std::move(name), .held = held}});
      }
      response_.total += keys.size();
      keep_least(keys, request_.limit, [](const KeyProbe& one, const KeyProbe& other) {
        return one.probe.name < other.probe.name;
      });
      for (KeyProbe& key : keys) {
        key.probe = {probe_.pending, prefix + key.probe.name, probe_.order + 1, probe_.name, key.probe.held};
        key_probes_.push_back(std::move(key));
      }
    }
  }

  void add_counts() {
    for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
      const Ledger& ledger = router_.ledger(trigger);
      TriggerInfo info{triggers_[trigger].name, topology_.timeout(trigger),
                       ledger.held() + router_.parked(trigger).size()};
      if (ledger.held() > 0)
        info.oldest_held =
            std::max(Duration{0}, pending_.now - ledger.batches().begin()->second->batch().read_at);
      if (const RouterMetrics* metrics = router_.metrics()) {
        info.decisions = metrics->decisions[trigger].count;
        info.degraded = metrics->decisions[trigger].degraded;
        info.per_second = metrics->decisions[trigger].rate.per_second(pending_.now, pending_.started);
      }
      for (const Rule& rule : triggers_[trigger].rules)
        info.rules.push_back(
            {rule.name, router_.counters().rules.of(topology_.first_rule[trigger] + info.rules.size())});
      response_.triggers.push_back(std::move(info));
    }
    for (std::size_t need = 0; need < topology_.needs.size(); ++need) response_.needs.push_back(count(need));
  }

  NeedInfo count(std::size_t number) const {
    const Need& need = topology_.needs[number];
    const Counters::Outcomes& outcomes = router_.counters().needs[number];
    NeedInfo info{triggers_[need.trigger].name,
                  need.plan->name,
                  topology_.plan.features[need.plan->feature].name,
                  topology_.timeout(need.trigger),
                  static_cast<std::uint64_t>(router_.status().needs[number].open),
                  {outcomes.statuses.begin(), outcomes.statuses.end()},
                  {outcomes.waits.begin(), outcomes.waits.end()}};
    if (const RouterMetrics* metrics = router_.metrics()) {
      info.buckets = metrics->waits[number].buckets;
      info.waited_seconds = metrics->waits[number].seconds;
      if (!need.plan->slice.empty()) info.awaited_slices = awaited_slices(number, *metrics);
    }
    if (!pending_.stopped) return info;
    // Restored triggers have not asked yet, so the router has not counted them.
    for_each_held(need.trigger, [&](const HeldBatch& held, std::size_t index) {
      info.open +=
          held.answers()[number - topology_.first_need[need.trigger]].outcomes[index].status == Status::unmet;
    });
    return info;
  }

  std::vector<std::string> awaited_slices(std::size_t need, const RouterMetrics& metrics) const {
    std::set<std::string_view> slices(metrics.waits[need].given_up.begin(),
                                      metrics.waits[need].given_up.end());
    // A slice without a feed soon has the oldest triggers.
    if (const auto& batches = router_.ledger(topology_.needs[need].trigger).batches(); !batches.empty()) {
      const HeldBatch& held = *batches.begin()->second;
      const std::size_t number = need - held.first_need();
      for (std::size_t index = 0; index < held.size() && slices.size() < 2 * RouterMetrics::max_slices;
           ++index) {
        if (held.asks_for(number) && !held.slot(index).released &&
            held.answers()[number].outcomes[index].status == Status::unmet)
          slices.insert(slice_of(held.batch().bytes[held.lookup(number).keys[index]], true));
      }
    }
    std::vector<std::string> names(slices.size());
    std::ranges::transform(slices, names.begin(), display_key);
    return names;
  }

  void add_hot_keys() {
    const RouterMetrics* metrics = router_.metrics();
    if (metrics == nullptr) return;
    ArrivalTime since = std::max(pending_.started, pending_.now - std::chrono::seconds{10});
    if (metrics->sampled >= RouterMetrics::max_samples)
      since = std::max(since, metrics->samples[metrics->sampled % RouterMetrics::max_samples].at);
    const double seconds = std::max(std::chrono::duration<double>(pending_.now - since).count(), 0.001);
    std::map<std::pair<std::size_t, std::string_view>, HotKey> keys;
    for (const RouterMetrics::Sample& sample : metrics->samples) {
      if (sample.at >= since) keys[{sample.trigger, sample.key}].per_second += sample.weight / seconds;
    }
    for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
      auto waiting = keys_of(trigger);
      for (const auto& [key, held] : waiting) {
        if (const auto hot = keys.find({trigger, key}); hot != keys.end()) hot->second.held = held;
      }
      keep_least(waiting, request_.limit,
                 [](const auto& one, const auto& other) { return one.second > other.second; });
      for (const auto& [key, held] : waiting) keys[{trigger, key}].held = held;
    }
    for (const auto& [name, hot] : keys)
      response_.hot_keys.push_back(
          {triggers_[name.first].name, display_key(name.second), hot.per_second, hot.held});
  }

  void add_oldest() {
    struct Place {
      std::tuple<ArrivalTime, std::size_t, Position> order;
      const HeldBatch* held;
    };
    for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
      if (!request_.name.empty() && request_.name != triggers_[trigger].name) continue;
      response_.total += router_.ledger(trigger).held() + router_.parked(trigger).size();
      std::vector<Place> places;
      const auto add = [&](const HeldBatch& held) {
        const TriggerBatch& batch = held.batch();
        places.push_back({{batch.read_at, batch.partition, batch.positions[0]}, &held});
      };
      for (const auto& entry : router_.ledger(trigger).batches()) add(*entry.second);
      std::deque<HeldBatch> parked;
      router_.parked(trigger).for_each_oldest(
          [&](const ParkedBatch& batch) { add(parked.emplace_back(router_.show_parked(trigger, batch))); });
      keep_least(places, request_.limit,
                 [](const Place& one, const Place& other) { return one.order < other.order; });
      const std::size_t most = response_.held.size() + request_.limit;
      for (const Place& place : places) {
        for (std::size_t index = 0; index < place.held->size() && response_.held.size() < most; ++index) {
          if (!place.held->slot(index).released) response_.held.push_back(describe(*place.held, index));
        }
      }
    }
  }

  void find_id() {
    const std::string id = key_text_of(request_.name);
    for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
      const auto search = [&](const HeldBatch& held) {
        for (std::size_t index = 0; index < held.size() && response_.held.size() < request_.limit; ++index) {
          if (held.batch().id(index) != id || held.slot(index).released) continue;
          response_.held.push_back(describe(held, index));
          response_.held.back().rules =
              router_.decider(trigger).explain(held, static_cast<std::uint32_t>(index));
        }
      };
      for (const auto& entry : router_.ledger(trigger).batches()) search(*entry.second);
      const auto search_parked = [&](ParkedBatch& batch) {
        std::erase_if(batch.saved.triggers, [&](const SavedTrigger& one) { return one.id != id; });
        if (!batch.saved.triggers.empty()) search(router_.show_parked(trigger, batch));
      };
      router_.parked(trigger).for_each(search_parked, id);
    }
    const RouterMetrics* metrics = router_.metrics();
    if (metrics == nullptr) return;
    const std::uint64_t hash = hash_text(id);
    for (std::size_t back = 1; back <= std::min(metrics->releases, RouterMetrics::max_last_answers); ++back) {
      const auto& last = metrics->last_answers[(metrics->releases - back) % RouterMetrics::max_last_answers];
      if (last.id_hash != hash) continue;
      const Need& need = topology_.needs[last.need];
      response_.decided.push_back(
          {.trigger = triggers_[need.trigger].name,
           .need = need.plan->name,
           .released_by = std::string(wait_names[static_cast<std::size_t>(last.wait)])});
    }
  }

  HeldTrigger describe(const HeldBatch& held, std::size_t index) const {
    const TriggerBatch& batch = held.batch();
    HeldTrigger info{triggers_[batch.trigger].name,
                     display_key(batch.id(index)),
                     display_key(batch.key(index)),
                     batch.partition,
                     batch.positions[index].value,
                     batch.times[index],
                     batch.read_at,
                     std::max(Duration{0}, pending_.now - batch.read_at),
                     topology_.timeout(batch.trigger)};
    if (const ArrivalTime deadline = deadline_of(held, index); deadline.finite())
      info.time_left = std::max(Duration{0}, deadline - pending_.now);
    info.task = topology_.options.task;
    info.needs.reserve(held.answers().size());
    for (std::size_t need = 0; need < held.answers().size(); ++need)
      info.needs.push_back(describe(held, index, need));
    return info;
  }

  HeldNeed describe(const HeldBatch& held, std::size_t index, std::size_t number) const {
    const TriggerBatch& batch = held.batch();
    const Need& need = held.need(number);
    if (const Ledger::Entry lookup = lookup_for(held, index, number); lookup.batch != nullptr)
      return describe(*lookup.batch, lookup.index, 0);
    HeldNeed info{.need = need.plan->name,
                  .feature = topology_.plan.features[need.plan->feature].name,
                  .source = topology_.plan.sources[need.source].name,
                  .key = fmt::format("{}", fmt::join(need.plan->key, "/")),
                  .until = std::string(until_names[static_cast<std::size_t>(need.until)]),
                  .read_time = batch.times[index] + need.plan->shift};
    if (held.asks_for(number)) {
      const bool sliced = topology_.features[need.plan->feature].sliced;
      const LookupColumns& lookup = held.lookup(number);
      info.key = display_key(key_without_slice(batch.bytes[lookup.keys[index]], sliced));
      info.slice = display_key(slice_of(batch.bytes[lookup.keys[index]], sliced));
      if (topology_.options.task) info.task = shard_of(lookup.hashes[index], topology_.options.shards);
    }
    Bytes cells;
    const Answer answer = held.answers()[number].answer(index, cells);
    if (answer.status == Status::unmet) {
      info.waits_for = held.asks_for(number)
                           ? what_it_waits_for(need, answer, held.slot(index).keyed || pending_.stopped)
                           : "key";
    } else {
      info.answer_json =
          answer_json(answer, answer.has_values ? held.values_json(index, number) : need.plan->default_json);
    }
    return info;
  }

  const Probe& probe_;
  PendingRequest& pending_;
  const AdminRequest& request_;
  const Router& router_;
  const Topology& topology_;
  const std::vector<TriggerPlan>& triggers_;
  /// By need, and by the ticket of the trigger. Each need's are listed when they are first asked for.
  mutable std::map<std::size_t, absl::flat_hash_map<std::uint64_t, Ledger::Entry>> lookups_;
  AdminResponse response_;
  std::vector<KeyProbe> key_probes_;
};

}  // namespace

std::vector<KeyProbe> answer_probe(const Probe& probe, std::size_t mailbox, const Router& router,
                                   const Topology& topology) {
  const RouterStatus& status = router.status();
  const bool has_deadline = status.next_deadline.finite();
  answer_probe(probe, mailbox,
               {{"held", std::to_string(status.held)},
                {"decided", std::to_string(status.decided)},
                {"next_deadline_in",
                 has_deadline ? display_duration(status.next_deadline - probe.pending->now) : "none"}});
  return RouterReport(probe, router, topology).post();
}

}  // namespace tidegate
