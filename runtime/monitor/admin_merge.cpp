#include "runtime/monitor/admin_merge.hpp"

#include <algorithm>
#include <map>

#include "base/pack_fields.hpp"

namespace tidegate {
namespace {

template <class Row>
void append(std::vector<Row>& all, std::vector<Row>& more) {
  all.insert(all.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

/// Adds each row to the one with the same `name`, or else appends it.
template <class Row, class Name, class Add>
void combine(std::vector<Row>& all, std::vector<Row>& more, Name name, Add add) {
  std::map<decltype(name(all.front())), std::size_t> places;
  for (std::size_t place = 0; place < all.size(); ++place) places.emplace(name(all[place]), place);
  for (Row& row : more) {
    const auto known = places.find(name(row));
    if (known == places.end()) {
      all.push_back(std::move(row));
    } else {
      add(all[known->second], row);
    }
  }
}

void add_counts(std::vector<std::uint64_t>& all, const std::vector<std::uint64_t>& more) {
  all.resize(std::max(all.size(), more.size()));
  for (std::size_t index = 0; index < more.size(); ++index) all[index] += more[index];
}

void add(Health& all, const Health& more) {
  all.ready &= more.ready;
  if (all.why_not.empty()) all.why_not = more.why_not;
  all.uptime = std::max(all.uptime, more.uptime);
  all.held += more.held;
  all.held_limit += more.held_limit;
  all.at_held_limit |= more.at_held_limit;
  all.sink_is_behind |= more.sink_is_behind;
  all.unwritten_bytes += more.unwritten_bytes;
  all.chunks_under_way += more.chunks_under_way;
  all.state_bytes += more.state_bytes;
  all.checkpoints += more.checkpoints;
  all.checkpoint_time += more.checkpoint_time;
}

void add(MemoryInfo& all, const MemoryInfo& more) {
  // Each task of a node tells of the same process.
  if (all.kind == "process") return;
  all.memory_bytes += more.memory_bytes;
  all.disk_bytes += more.disk_bytes;
}

void add(SourceInfo& all, const SourceInfo& more) {
  all.records += more.records;
  all.late += more.late;
  all.rejected += more.rejected;
  all.duplicates += more.duplicates;
  all.per_second += more.per_second;
  all.paused |= more.paused;
}

void add(TriggerInfo& all, const TriggerInfo& more) {
  for (std::size_t rule = 0; rule < std::min(all.rules.size(), more.rules.size()); ++rule)
    all.rules[rule].fired += more.rules[rule].fired;
  all.held += more.held;
  all.decisions += more.decisions;
  all.degraded += more.degraded;
  all.oldest_held = std::max(all.oldest_held, more.oldest_held);
  all.per_second += more.per_second;
}

void add(NeedInfo& all, const NeedInfo& more) {
  all.open += more.open;
  add_counts(all.statuses, more.statuses);
  add_counts(all.waits, more.waits);
  add_counts(all.buckets, more.buckets);
  all.waited_seconds += more.waited_seconds;
  for (const std::string& slice : more.awaited_slices) {
    if (std::ranges::count(all.awaited_slices, slice) == 0) all.awaited_slices.push_back(slice);
  }
}

void add(RejectGroup& all, RejectGroup& more) {
  all.count += more.count;
  append(all.samples, more.samples);
  all.samples.resize(std::min(all.samples.size(), RejectGroup::max_samples));
}

void add(HotKey& all, const HotKey& more) {
  all.per_second += more.per_second;
  all.held += more.held;
}

/// Every task reports every slice. The report with the least watermark wins, since that one holds triggers.
void add(SliceInfo& all, SliceInfo& more) {
  if (more.complete < all.complete) std::swap(all, more);
  if (all.alert_owner.empty()) all.alert_owner = more.alert_owner;
}

void add(TapPage& all, TapPage& more) {
  append(all.lines, more.lines);
  all.missed_bytes += more.missed_bytes;
  all.cursors.resize(std::max(all.cursors.size(), more.cursors.size()));
  for (std::size_t task = 0; task < more.cursors.size(); ++task)
    all.cursors[task] = std::max(all.cursors[task], more.cursors[task]);
}

void add(AdminResponse& all, AdminResponse& more) {
  const auto sum = [](auto& known, auto& row) { add(known, row); };
  all.now = std::max(all.now, more.now);
  all.total += more.total;
  add(all.health, more.health);
  add(all.tapped, more.tapped);
  combine(
      all.sources, more.sources, [](const auto& row) { return row.source; }, sum);
  combine(
      all.slices, more.slices, [](const auto& row) { return std::pair(row.feature, row.slice); }, sum);
  combine(
      all.triggers, more.triggers, [](const auto& row) { return row.trigger; }, sum);
  combine(
      all.needs, more.needs, [](const auto& row) { return std::pair(row.trigger, row.need); }, sum);
  combine(
      all.hot_keys, more.hot_keys, [](const auto& row) { return std::pair(row.trigger, row.key); }, sum);
  combine(
      all.memory, more.memory, [](const auto& row) { return std::pair(row.kind, row.name); }, sum);
  combine(
      all.rejects, more.rejects, [](const auto& row) { return std::pair(row.source, row.cause); }, sum);
  append(all.notes, more.notes);
  append(all.partitions, more.partitions);
  append(all.actors, more.actors);
  append(all.held, more.held);
  append(all.decided, more.decided);
  append(all.checkpoints, more.checkpoints);
  append(all.alerts, more.alerts);
  append(all.finalized, more.finalized);
  append(all.nodes, more.nodes);
  append(all.trial_answers, more.trial_answers);
  append(all.manifests, more.manifests);
  append(all.repairs, more.repairs);
  all.erased.add(more.erased);
  if (more.value) all.value = std::move(more.value);
  if (!all.outline) all.outline = std::move(more.outline);
}

template <class Row, class Order>
void sort_by(std::vector<Row>& rows, Order order) {
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const Row& one, const Row& other) { return order(one) < order(other); });
}

template <class Row>
void keep_page(std::vector<Row>& rows, std::uint64_t offset, std::uint64_t limit) {
  rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(std::min(offset, rows.size())));
  rows.resize(std::min(limit, rows.size()));
}

}  // namespace

void put_in_order(AdminResponse& all, const AdminRequest& request) {
  sort_by(all.partitions, [](const auto& row) { return std::tie(row.source, row.partition); });
  sort_by(all.actors, [](const auto& row) { return std::tie(row.task, row.order, row.name); });
  sort_by(all.held,
          [](const auto& row) { return std::tie(row.read_at, row.trigger, row.partition, row.position); });
  sort_by(all.checkpoints, [](const auto& row) { return ArrivalTime{0} - row.taken_at; });
  sort_by(all.hot_keys, [](const auto& row) { return std::tuple(-row.per_second, ~row.held, row.key); });
  keep_page(all.hot_keys, 0, request.limit);
  sort_by(all.rejects, [](const auto& row) { return ~row.count; });
  keep_page(all.rejects, 0, request.limit);
  if (request.kind == AdminRequest::Kind::actors) keep_page(all.actors, request.offset, request.limit);
  if (request.kind == AdminRequest::Kind::pending) keep_page(all.held, request.offset, request.limit);
}

std::string pack(const AdminRequest& request) {
  return std::string(packed(request).view());
}

std::string pack(const AdminResponse& response) {
  return std::string(packed(response).view());
}

AdminRequest unpack_admin_request(std::string_view bytes) {
  auto request = unpacked<AdminRequest>(bytes);
  if (request.kind > AdminRequest::Kind::resume) throw Failure("the inquiry has an unknown topic");
  return request;
}

AdminResponse unpack_admin_response(std::string_view bytes) {
  return unpacked<AdminResponse>(bytes);
}

AdminRequest request_for_parts(AdminRequest request) {
  constexpr std::uint64_t too_many = AdminRequest::max_rows + 1;
  request.limit = std::min(request.limit, too_many) + std::min(std::exchange(request.offset, 0), too_many);
  return request;
}

AdminResponse merge(const AdminRequest& request, std::vector<AdminResponse> parts) {
  using Fault = AdminResponse::Fault;
  std::optional<AdminResponse> all;
  AdminResponse worst;
  std::vector<std::string> gaps;
  for (AdminResponse& part : parts) {
    if (part.fault == Fault::unavailable) gaps.push_back(part.error);
    if (part.fault != Fault::none) {
      if (part.fault > worst.fault) worst = std::move(part);
    } else if (all) {
      add(*all, part);
    } else {
      all = std::move(part);
    }
  }
  if (!all) return worst;
  if (!gaps.empty()) {
    all->health.ready = false;
    all->health.why_not = gaps.front();
    append(all->notes, gaps);
  }
  // A task that did not respond keeps the cursor that it had in the request.
  TapPage before{.cursors = request.cursors};
  for (std::size_t task = 0; task < std::min(before.cursors.size(), all->tapped.cursors.size()); ++task) {
    if (all->tapped.cursors[task] != 0) before.cursors[task] = 0;
  }
  add(all->tapped, before);
  put_in_order(*all, request);
  return std::move(*all);
}

}  // namespace tidegate
