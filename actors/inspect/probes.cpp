#include "actors/inspect/probes.hpp"

#include "actors/feature/feature_shard.hpp"
#include "actors/inspect/inquest.hpp"
#include "actors/source/source_partition.hpp"
#include "base/json_text.hpp"
#include "base/wording.hpp"
#include "storage/aggregate/cells.hpp"
#include "storage/aggregate/sortable.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

using Topic = Inquiry::Topic;

std::string number_json(Number number) {
  Bytes text;
  append_number(text, number);
  return std::string(text.view());
}

/// A row that is aggregated keeps only what the aggregates read.
std::string cells_json(const std::vector<Column>& columns, std::string_view payload) {
  std::string json = "{";
  for (const Column& column : columns) {
    if (payload.empty()) break;
    const Cell cell = Cell::take(payload);
    json.append(json.size() > 1 ? "," : "").append(json_string(column.field)).append(":");
    if (cell.is(Cell::has_number)) {
      json += number_json(cell.number);
    } else if (cell.is(Cell::has_sortable)) {
      Bytes value;
      append_sortable(value, cell.sortable);
      json += value.view();
    } else if (cell.is(Cell::has_text)) {
      json.append("\"").append(cell.text).append("\"");
    } else {
      json += cell.is(Cell::present) ? "true" : "null";
    }
  }
  return json + "}";
}

VersionFacts describe(const RowView& row, const FeaturePlan& feature, const SourcePlan& source) {
  constexpr std::array<std::string_view, 5> ops{"put", "retract", "delete", "delete", "folded"};
  const Stamp& stamp = row.stamp;
  VersionFacts version{stamp.time,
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

void add_versions(const Inquest& inquest, FeatureShard& shard, ValueFacts& value) {
  const KeyRead& read = inquest.read;
  std::vector<RowView> rows;
  shard.store().history().visit_key(hash_text(read.key), read.key,
                                    [&](const RowView& row) { rows.push_back(row); });
  value.version_count = rows.size();
  const auto last = rows.begin() + static_cast<std::ptrdiff_t>(std::min(inquest.inquiry.limit, rows.size()));
  std::partial_sort(rows.begin(), last, rows.end(), [](const RowView& one, const RowView& other) {
    const auto age = [](const Stamp& stamp) {
      return std::tuple(stamp.time, stamp.revision, stamp.partition, stamp.position);
    };
    return age(one.stamp) > age(other.stamp);
  });
  const Plan& plan = read.rules->plan;
  const FeaturePlan& feature = plan.features[shard.feature()];
  std::transform(rows.begin(), last, std::back_inserter(value.versions),
                 [&](const RowView& row) { return describe(row, feature, plan.sources[feature.source]); });
}

void read_key(Inquest& inquest, FeatureShard& shard) {
  const KeyRead& read = inquest.read;
  Answerer rules(*read.rules, shard.feature(), shard.store(), shard.progress());
  Question question{.id = {.need = static_cast<std::uint32_t>(shard.feature())},
                    .hash = hash_text(read.key),
                    .time = read.at,
                    .key = read.key};
  // The present is never out of reach, even where triggers have run ahead of the clock or of the rows.
  const EventTime kept_from = shard.store().dropped_before();
  if (!inquest.inquiry.at && kept_from.finite()) question.time = std::max(question.time, kept_from);
  const EventTime watermark = shard.progress().watermark(rules.slice(question));
  const Wait wait = rules.met(question, watermark).value_or(read.otherwise);
  inquest.answer.answers.push_back(rules.answer(question, wait, watermark, inquest.answer.bytes));
  ValueFacts value{.at = question.time, .watermark = watermark};
  if (inquest.inquiry.topic == Topic::get) add_versions(inquest, shard, value);
  inquest.post(Findings{.value = std::move(value)});
}

}  // namespace

void answer_probe(const Probe& probe, std::size_t mailbox, Details details) {
  const Inquiry& inquiry = probe.inquest->inquiry;
  ActorFacts actor{probe.name, probe.name.substr(0, probe.name.find('/')), probe.parent, probe.order,
                   mailbox};
  if (inquiry.topic == Topic::inspect && inquiry.name == actor.name) {
    if (probe.held > 0) details.emplace_back("held", std::to_string(probe.held));
    for (auto& [name, value] : details) actor.details.push_back({std::move(name), std::move(value)});
  } else if (inquiry.topic != Topic::actors || !(inquiry.name.empty() || inquiry.name == actor.kind)) {
    return;
  }
  probe.inquest->post(std::move(actor));
}

void answer_probe(const Probe& probe, std::size_t mailbox, const SourcePartition& partition) {
  const PartitionState& state = partition.state();
  Details details{{"position", std::to_string(state.position.value)}, {"seen", time_words(state.greatest)}};
  const auto& slices = state.watermarks.slices();
  details.emplace_back(slices.empty() ? "watermark" : "leading_watermark",
                       time_words(state.watermarks.leading()));
  if (!slices.empty()) details.emplace_back("slices", std::to_string(slices.size()));
  answer_probe(probe, mailbox, std::move(details));
}

void answer_probe(const Probe& probe, std::size_t mailbox, FeatureShard& shard) {
  const Topic topic = probe.inquest->inquiry.topic;
  if (topic == Topic::get || topic == Topic::look_up) return read_key(*probe.inquest, shard);
  const History& history = shard.store().history();
  answer_probe(probe, mailbox,
               {{"keys", std::to_string(history.keys())},
                {"rows", std::to_string(history.rows())},
                {"waiting_needs", std::to_string(shard.watches())},
                {"watermark", time_words(shard.progress().watermark({}))},
                {"dropped_before", time_words(shard.store().dropped_before())}});
}

}  // namespace tidegate
