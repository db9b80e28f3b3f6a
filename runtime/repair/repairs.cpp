#include "runtime/repair/repairs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "messages/pack_fields.hpp"
#include "messages/snapshot.hpp"
#include "messages/wording.hpp"
#include "runtime/repair/desk.hpp"
#include "runtime/repair/slice_repair.hpp"
#include "runtime/state/manifest.hpp"

namespace tidegate {
namespace {

/// The first of a source's repair streams.
struct SourceRecords {
  std::string definitions;
  std::vector<RepairRecord> slices;
  TIDEGATE_FIELDS(definitions, slices)
};

std::string slice_text(const RepairRequest& request) {
  return request.slice ? key_text_of(*request.slice) : "";
}

}  // namespace

Repairs::Repairs(RepairHost host, RepairDesk* desk, const SavedState* saved)
    : host_(std::move(host)), desk_(desk), by_source_(host_.topology.plan.sources.size()) {
  for (std::size_t source = 0; saved != nullptr && source < by_source_.size(); ++source) {
    const std::string& name = host_.topology.plan.sources[source].name;
    SourceRecords records;
    saved->read(stream::name(repair_stream, 0, name),
                [&](std::string_view block) { records = unpacked<SourceRecords>(block); });
    if (records.slices.empty()) continue;
    const bool keeps_views = records.definitions == definitions(source);
    if (!keeps_views)
      log_warning("the features of `{}` have changed, so what its repairs kept is dropped", name);
    auto& repairs = by_source_[source];
    for (RepairRecord& record : records.slices) {
      repairs.push_back(
          std::make_unique<SliceRepair>(host_, source, slice_text(record.request), repairs.size()));
      repairs.back()->restore(std::move(record), *saved, keeps_views);
    }
  }
  if (desk_ != nullptr) desk_->attach(host_.environment.wake);
}

Repairs::~Repairs() {
  if (desk_ != nullptr) desk_->attach(nullptr);
}

/// All that a kept view's rows depend on, in the order in which views are kept.
std::string Repairs::definitions(std::size_t source) const {
  const Plan& plan = host_.topology.plan;
  const Manifest manifest = Manifest::describe(plan, host_.topology.options);
  Bytes all;
  for (const FeaturePlan& feature : plan.features) {
    if (feature.source != source) continue;
    const Manifest::Feature& described = manifest.features.at(feature.name);
    Packer(all)
        .text(feature.name)
        .text(described.definition)
        .text(described.matches)
        .flag(described.published);
  }
  return std::string(all.view());
}

std::size_t Repairs::source_of(const RepairRequest& request) const {
  if (host_.topology.options.task) throw RepairRefused(no_repair_in_cluster);
  if (!host_.is_live) throw RepairRefused("only a node that was started with `run` can be repaired");
  const Plan& plan = host_.topology.plan;
  const auto source = std::ranges::find(plan.sources, request.source, &SourcePlan::name);
  const auto number = static_cast<std::size_t>(source - plan.sources.begin());
  if (std::ranges::count(plan.features, number, &FeaturePlan::source) == 0) {
    std::set<std::string_view> names;
    for (const FeaturePlan& feature : plan.features) names.insert(plan.sources[feature.source].name);
    throw RepairMisused(fmt::format("no feature has the source {}; those that can be repaired are: {}",
                                    json_string(request.source), fmt::join(names, ", ")));
  }
  if (source->slice.empty() && request.slice)
    throw RepairMisused(
        fmt::format("`{}` has no slices; leave out --slice to repair all of it", source->name));
  if (!source->slice.empty() && !request.slice)
    throw RepairMisused(
        fmt::format("`{}` has a slice for each `{}`; name one with --slice", source->name, source->slice));
  return number;
}

RepairReport Repairs::handle(const RepairRequest& request) {
  RepairReport report;
  SliceRepair* repair = nullptr;
  std::vector<std::unique_ptr<SliceRepair>>* added_to = nullptr;
  try {
    const std::size_t source = source_of(request);
    auto& repairs = by_source_[source];
    const std::string slice = slice_text(request);
    const auto known =
        std::ranges::find_if(repairs, [&](const auto& one) { return one->scope().slice == slice; });
    if (known == repairs.end()) {
      repair =
          repairs.emplace_back(std::make_unique<SliceRepair>(host_, source, slice, repairs.size())).get();
      added_to = &repairs;
    } else {
      repair = known->get();
    }
    std::vector<KeyComparison> keys = take_step(*repair, request);
    report = repair->report();
    report.keys = std::move(keys);
  } catch (const RepairRefused& refusal) {
    if (repair != nullptr) report = repair->report();
    report.refusal = refusal.what();
    report.misused = dynamic_cast<const RepairMisused*>(&refusal) != nullptr;
  }
  if (added_to != nullptr && report.state == RepairState::none) added_to->pop_back();
  report.source = request.source;
  report.slice = request.slice;
  return report;
}

std::vector<KeyComparison> Repairs::take_step(SliceRepair& repair, const RepairRequest& request) {
  if (request.step == RepairStep::start) repair.start(request);
  if (request.step == RepairStep::compare) return repair.compare(request.key);
  if (request.step == RepairStep::swap) repair.swap(request.allow);
  if (request.step == RepairStep::rollback) repair.rollback();
  if (request.step == RepairStep::discard) repair.discard();
  return {};
}

void Repairs::step() {
  if (desk_ != nullptr) {
    for (RepairDesk::Ticket& ticket : desk_->take()) ticket.reply.set_value(handle(ticket.request));
  }
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) repair->step();
  }
}

ArrivalTime Repairs::next_step() const {
  ArrivalTime next = ArrivalTime::max();
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) next = std::min(next, repair->next_step());
  }
  return next;
}

void Repairs::stop(bool for_good) {
  if (desk_ != nullptr) desk_->attach(nullptr);
  for (const auto& repairs : by_source_) {
    for (const auto& repair : repairs) repair->stop(for_good);
  }
}

bool Repairs::isolates(std::size_t source) const {
  return std::ranges::any_of(by_source_[source], &SliceRepair::is_isolated);
}

void Repairs::save(Snapshot& snapshot) {
  for (std::size_t source = 0; source < by_source_.size(); ++source) {
    bool has_changed = false;
    for (const auto& repair : by_source_[source]) has_changed |= repair->save(snapshot);
    if (!has_changed) continue;
    SourceRecords records{definitions(source)};
    for (const auto& repair : by_source_[source]) records.slices.push_back(repair->record());
    snapshot.push_back(replace_stream(
        stream::name(repair_stream, 0, host_.topology.plan.sources[source].name), packed(records)));
  }
}

}  // namespace tidegate
