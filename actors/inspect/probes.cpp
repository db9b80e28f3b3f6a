#include "actors/inspect/probes.hpp"

#include "actors/feature/feature_shard.hpp"
#include "actors/inspect/pending_request.hpp"
#include "actors/source/source_partition.hpp"
#include "base/cells.hpp"
#include "base/display_text.hpp"
#include "base/json.hpp"
#include "plan/row_columns.hpp"
#include "storage/aggregate/sortable.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

using Kind = AdminRequest::Kind;

std::string number_json(Number number) {
  Bytes text;
  append_number(text, number);
  return std::string(text.view());
}

Json cell_json(ColumnUse use, const Value& cell) {
  if (cell.is_null() || cell.kind == ValueKind::unchanged) return {};
  if (use == ColumnUse::count || cell.kind == ValueKind::bad) return true;
  if (cell.kind == ValueKind::real) return Json::raw(number_json({cell.real()}));
  if (cell.kind != ValueKind::sortable) return Json::raw(cell.json());
  Bytes value;
  append_sortable(value, cell.text);
  return Json::raw(value.view());
}

/// The values of an aggregated row: only the fields that this feature's aggregates read.
std::string cells_json(const FeaturePlan& feature, const RowSet& rows, std::string_view payload) {
  std::vector<Value> cells;
  for_each_cell(payload, [&](std::size_t /*column*/, const Value& cell) { cells.push_back(cell); });
  std::vector<RowColumn> read;
  add_columns(read, feature);
  Json values = Json::object();
  for (const RowColumn& column : read) {
    const auto same_field = [&](const RowColumn& other) { return other.field == column.field; };
    if (cells.empty() || &*std::ranges::find_if(read, same_field) != &column) continue;
    // Of a field's columns, the one that says most about it.
    const auto rank = [&](const RowColumn& other) {
      return !same_field(other)                 ? 0
             : other.use == ColumnUse::count    ? 1
             : other.use == ColumnUse::distinct ? 2
                                                : 3;
    };
    const RowColumn& shown = *std::ranges::max_element(read, {}, rank);
    values.add(
        column.field,
        cell_json(
            shown.use,
            cells[static_cast<std::size_t>(std::ranges::find(rows.columns, shown) - rows.columns.begin())]));
  }
  return values.dump();
}

VersionInfo describe(const RowView& row, const Topology& topology, std::size_t number, const RowSet& rows) {
  const FeaturePlan& feature = topology.plan.features[number];
  const SourcePlan& source = topology.plan.sources[feature.source];
  constexpr std::array<std::string_view, 5> ops{"put", "retract", "delete", "delete", "folded"};
  const Stamp& stamp = row.stamp;
  VersionInfo version{stamp.time,
                      stamp.visible,
                      std::string(stamp.foreign ? "delete" : ops.at(static_cast<std::size_t>(stamp.op))),
                      source.revision.empty() ? "null" : number_json(stamp.revision),
                      stamp.partition,
                      stamp.position.shown(),
                      "null"};
  if (!is_standing(stamp)) return version;
  version.values_json = feature.aggregates.empty() ? values_json(topology.features[number], row.payload)
                                                   : cells_json(feature, rows, row.payload);
  return version;
}

void add_versions(const PendingRequest& pending, FeatureShard& shard, ValueInfo& value) {
  const KeyRead& read = pending.read;
  struct Kept {
    Stamp stamp;
    std::string payload;
  };
  std::vector<Kept> rows;
  shard.store().history().visit_key(hash_text(read.key), read.key, [&](const RowView& row) {
    rows.push_back({row.stamp, std::string(row.payload)});
  });
  value.version_count = rows.size();
  const auto last = rows.begin() + static_cast<std::ptrdiff_t>(std::min(pending.request.limit, rows.size()));
  std::partial_sort(rows.begin(), last, rows.end(), [](const Kept& one, const Kept& other) {
    const auto age = [](const Stamp& stamp) {
      return std::tuple(stamp.time, stamp.revision, stamp.partition, stamp.position);
    };
    return age(one.stamp) > age(other.stamp);
  });
  std::transform(rows.begin(), last, std::back_inserter(value.versions), [&](const Kept& row) {
    return describe({.stamp = row.stamp, .payload = row.payload}, *read.topology, shard.feature(),
                    shard.store().row_set());
  });
}

void read_key(PendingRequest& pending, FeatureShard& shard) {
  const KeyRead& read = pending.read;
  Answerer rules(*read.topology, shard.feature(), shard.store(), shard.progress());
  NeedQuery query{.id = {.need = static_cast<std::uint32_t>(shard.feature())},
                  .hash = hash_text(read.key),
                  .time = read.at,
                  .key = read.key};
  // A read with no time must not come back `expired`, even if triggers have run ahead of the clock or of the
  // rows and history has been pruned past its default time.
  const EventTime kept_from = shard.store().dropped_before();
  if (!pending.request.at && kept_from.finite()) query.time = std::max(query.time, kept_from);
  const EventTime watermark = shard.progress().watermark(rules.slice(query));
  const Wait wait = rules.met(query, watermark).value_or(read.wait_if_unmet);
  pending.answer.answers.push_back(rules.answer(query, wait, watermark, pending.answer.bytes));
  ValueInfo value{.at = query.time, .watermark = watermark};
  if (pending.request.kind == Kind::get) add_versions(pending, shard, value);
  pending.post(AdminResponse{.value = std::move(value)});
}

}  // namespace

void answer_probe(const Probe& probe, std::size_t mailbox, Details details) {
  const AdminRequest& request = probe.pending->request;
  ActorInfo actor{probe.name, probe.name.substr(0, probe.name.find('/')), probe.parent, probe.order, mailbox};
  if (request.kind == Kind::inspect && request.name == actor.name) {
    if (probe.held > 0) details.emplace_back("held", std::to_string(probe.held));
    for (auto& [name, value] : details) actor.details.push_back({std::move(name), std::move(value)});
  } else if (request.kind != Kind::actors || !(request.name.empty() || request.name == actor.kind)) {
    return;
  }
  probe.pending->post(std::move(actor));
}

void answer_probe(const Probe& probe, std::size_t mailbox, const SourcePartition& partition) {
  const PartitionState& state = partition.state();
  Details details{{"position", std::to_string(state.position.shown())},
                  {"seen", display_time(state.greatest)}};
  const auto& slices = state.watermarks.slices();
  details.emplace_back(slices.empty() ? "watermark" : "leading_watermark",
                       display_time(state.watermarks.leading()));
  if (!slices.empty()) details.emplace_back("slices", std::to_string(slices.size()));
  answer_probe(probe, mailbox, std::move(details));
}

void answer_probe(const Probe& probe, std::size_t mailbox, FeatureShard& shard) {
  const Kind kind = probe.pending->request.kind;
  if (kind == Kind::get || kind == Kind::look_up) return read_key(*probe.pending, shard);
  const History& history = shard.store().history();
  answer_probe(probe, mailbox,
               {{"keys", std::to_string(history.keys())},
                {"rows", std::to_string(history.rows())},
                {"waiting_needs", std::to_string(shard.watches())},
                {"watermark", display_time(shard.progress().watermark({}))},
                {"dropped_before", display_time(shard.store().dropped_before())}});
}

}  // namespace tidegate
