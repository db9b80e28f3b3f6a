#include "actors/inspect/probes.hpp"

#include "actors/feature/feature_shard.hpp"
#include "actors/inspect/pending_request.hpp"
#include "actors/source/source_partition.hpp"
#include "base/display_text.hpp"
#include "base/json.hpp"
#include "storage/aggregate/cells.hpp"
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

Json cell_json(const Cell& cell) {
  if (cell.is(Cell::has_number)) return Json::raw(number_json(cell.number));
  if (cell.is(Cell::has_sortable)) {
    Bytes value;
    append_sortable(value, cell.sortable);
    return Json::raw(value.view());
  }
  // A cell's text is escaped already.
  if (cell.is(Cell::has_text)) return Json::raw('"' + std::string(cell.text) + '"');
  return cell.is(Cell::present) ? Json(true) : Json();
}

/// The values of an aggregated row, which keeps only the fields that the aggregates read.
std::string cells_json(const std::vector<Column>& columns, std::string_view payload) {
  Json cells = Json::object();
  for (const Column& column : columns) {
    if (payload.empty()) break;
    cells.add(column.field, cell_json(Cell::take(payload)));
  }
  return cells.dump();
}

VersionInfo describe(const RowView& row, const FeaturePlan& feature, const SourcePlan& source) {
  constexpr std::array<std::string_view, 5> ops{"put", "retract", "delete", "delete", "folded"};
  const Stamp& stamp = row.stamp;
  VersionInfo version{stamp.time,
                      stamp.visible,
                      std::string(stamp.foreign ? "delete" : ops.at(static_cast<std::size_t>(stamp.op))),
                      source.revision.empty() ? "null" : number_json(stamp.revision),
                      stamp.partition,
                      stamp.position.value,
                      "null"};
  if (!is_standing(stamp)) return version;
  version.values_json =
      feature.aggregates.empty() ? std::string(row.payload) : cells_json(columns_of(feature), row.payload);
  return version;
}

void add_versions(const PendingRequest& pending, FeatureShard& shard, ValueInfo& value) {
  const KeyRead& read = pending.read;
  std::vector<RowView> rows;
  shard.store().history().visit_key(hash_text(read.key), read.key,
                                    [&](const RowView& row) { rows.push_back(row); });
  value.version_count = rows.size();
  const auto last = rows.begin() + static_cast<std::ptrdiff_t>(std::min(pending.request.limit, rows.size()));
  std::partial_sort(rows.begin(), last, rows.end(), [](const RowView& one, const RowView& other) {
    const auto age = [](const Stamp& stamp) {
      return std::tuple(stamp.time, stamp.revision, stamp.partition, stamp.position);
    };
    return age(one.stamp) > age(other.stamp);
  });
  const Plan& plan = read.topology->plan;
  const FeaturePlan& feature = plan.features[shard.feature()];
  std::transform(rows.begin(), last, std::back_inserter(value.versions),
                 [&](const RowView& row) { return describe(row, feature, plan.sources[feature.source]); });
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
  Details details{{"position", std::to_string(state.position.value)}, {"seen", display_time(state.greatest)}};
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
