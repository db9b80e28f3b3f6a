#include "storage/checkpoint/redeployment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/failure.hpp"
#include "messages/snapshot.hpp"
#include "plan/erasures.hpp"
#include "plan/fingerprint.hpp"
#include "plan/kept_rows.hpp"
#include "storage/checkpoint/row_gaps.hpp"

namespace tidegate {
namespace {

constexpr const char* removed = "the pipeline no longer has it";

/// Why saved rows cannot serve the feature; empty if they can.
std::string_view change_of(const Manifest::Feature& saved, const Manifest::Feature& wanted) {
  if (saved.definition != wanted.definition) return "its definition changed";
  if (!wanted.matches.empty() && saved.matches != wanted.matches) return "a need's `match` changed";
  if (wanted.published && !saved.published) return "it is now published";
  return {};
}

/// The source with a reader that this one's records come from.
const std::string& root_name(const Manifest& wanted, const std::string& source) {
  const std::string& from = wanted.sources.at(source).from;
  return from.empty() ? source : root_name(wanted, wanted.triggers.at(from).source);
}

struct ServingRows {
  SavedRowSet rows;
  std::optional<Duration> kept;  ///< Set if they have to grow; as `RowGrowth`'s.
};

/// The saved row set that serves a feature which is new or has changed. What is published has to be worked
/// out from the start of the log.
std::optional<ServingRows> find_rows(const Manifest& saved, const Manifest& wanted, const std::string& name) {
  const Manifest::Feature& feature = wanted.features.at(name);
  if (feature.published) return std::nullopt;
  const WantedRows rows{feature.definition, feature.columns, wanted.sources.at(feature.source).computed};
  const bool can_share = !stored_values_of(feature.definition).aggregates.empty();
  const auto log = saved.sources.find(root_name(wanted, feature.source));
  const bool may_grow = log != saved.sources.end() && log->second.has_lost_start && !feature.has_table_stage;
  std::optional<ServingRows> growing;
  for (const auto& [owner, candidate] : saved.row_sets) {
    const auto known = saved.features.find(owner);
    if (known == saved.features.end() || (owner != name && !can_share)) continue;
    if (!feature.matches.empty() && feature.matches != known->second.matches) continue;
    std::vector<std::string_view> definitions;
    for (const auto& [member, own] : saved.row_sets) {
      if (own.name == candidate.name && saved.features.contains(member))
        definitions.emplace_back(saved.features.at(member).definition);
    }
    if (rows_suffice(rows, candidate.columns, definitions)) return ServingRows{candidate};
    const std::optional<Duration> kept =
        may_grow ? rows_can_grow(rows, candidate.columns, definitions) : std::nullopt;
    if (kept && (!growing || kept > growing->kept)) growing = ServingRows{candidate, kept};
  }
  return growing;
}

/// The features to rebuild, and the sources that are made again from their triggers for that. Those triggers
/// are decided anew, so they need the history that has been pruned since.
struct Rebuilds {
  Rebuilds(const Manifest& saved, const Manifest& pipeline) : wanted(pipeline) {
    for (const auto& [name, feature] : wanted.features) {
      const auto before = saved.features.find(name);
      const std::string_view change =
          before != saved.features.end() ? change_of(before->second, feature) : "it is new";
      if (change.empty()) continue;
      if (std::optional<ServingRows> rows = find_rows(saved, wanted, name)) {
        served[name] = std::move(*rows);
      } else {
        reasons[name] = change;
      }
    }
    for (const auto& [name, feature] : wanted.features) {
      if (reasons.contains(name)) derive_again(feature.source);
    }
  }

  void derive_again(const std::string& source) {
    const std::string& from = wanted.sources.at(source).from;
    if (from.empty() || !sources.insert(source).second) return;
    for (const auto& [name, feature] : wanted.features) {
      if (feature.source == source) reasons.try_emplace(name, fmt::format("`{}` is made again", source));
    }
    for (const std::string& name : wanted.triggers.at(from).features) {
      reasons.try_emplace(name, fmt::format("`{}` needs it to be decided again", from));
      derive_again(wanted.features.at(name).source);
    }
    derive_again(wanted.triggers.at(from).source);
    for (const auto& [name, other] : wanted.sources) {
      if (!other.from.empty() && wanted.triggers.at(other.from).source == source) derive_again(name);
    }
  }

  const Manifest& wanted;
  std::map<std::string, std::string> reasons;  ///< By feature.
  /// The changed features that saved rows can serve. One that is also in `reasons` is rebuilt all the same.
  std::map<std::string, ServingRows> served;
  std::set<std::string> sources;
};

}  // namespace

Redeployment::Redeployment(const Manifest& saved, const Manifest& wanted, const CanRewind& can_rewind,
                           const SavedRepairs& repairs) {
  for (const auto& [name, source] : wanted.sources) {
    const bool known = saved.sources.contains(name);
    const std::string reason =
        source.from.empty() ? "it is read from its start" : fmt::format("it is made from `{}`", source.from);
    items_.push_back({known ? Outcome::kept : Outcome::added, "source", name, known ? "" : reason});
    keep({stream::partition, stream::source_dedup, stream::log_order, stream::revision_ties, repair_stream,
          export_stream, stream::pending, stream::parent, stream::promises, stream::landed_changes},
         name);
  }
  for (const auto& [name, source] : saved.sources) {
    if (!wanted.sources.contains(name)) items_.push_back({Outcome::dropped, "source", name, removed, true});
  }
  compare_features(saved, wanted, can_rewind);
  compare_triggers(saved, wanted);
  compare_repairs(repairs);
  if (wanted.from < saved.from || wanted.to > saved.to) {
    items_.push_back({Outcome::dropped, "range", "--from/--to",
                      "triggers that the earlier range passed over will not be decided", true});
  }
}

void Redeployment::compare_features(const Manifest& saved, const Manifest& wanted,
                                    const CanRewind& can_rewind) {
  Rebuilds rebuilds(saved, wanted);
  rewound_ = std::move(rebuilds.sources);
  for (const auto& [name, feature] : wanted.features) {
    const auto before = saved.features.find(name);
    const bool known = before != saved.features.end();
    // What was published stays published, unless it now means something else.
    if (known && feature.published && before->second.definition == feature.definition)
      keep({stream::published}, name);
    const std::string& change = rebuilds.reasons[name];
    if (change.empty() && rebuilds.served.contains(name)) {
      const auto& [rows, kept] = rebuilds.served.at(name);
      const std::string reason =
          kept ? fmt::format(
                     "the start of `{}` can no longer be read, so answers that need more than the saved rows "
                     "are `partial` until the window has filled",
                     root_name(wanted, feature.source))
               : "the saved rows suffice";
      items_.push_back({known ? Outcome::kept : Outcome::added, "feature", name,
                        known ? "its definition changed, and " + reason : reason});
      keep_rows(name, rows);
      if (kept) grown_[rows.name] = std::min(*kept, growth_of(rows.name).value_or(forever));
      continue;
    }
    if (change.empty()) {
      items_.push_back({Outcome::kept, "feature", name});
      const auto rows = saved.row_sets.find(name);
      if (rows == saved.row_sets.end())
        throw Failure("the state is damaged: it does not say where the rows of `" + name + "` are");
      keep_rows(name, rows->second);
      keep({stream::answers}, name);
      if (feature.published) keep({stream::feed}, name);
      continue;
    }
    const std::string& log = root_name(wanted, feature.source);
    const auto source = saved.sources.find(log);
    // A gap between a history and its log makes answers `partial`. That loses nothing where the feature is
    // new, and is what the user has chosen where the history is.
    const EventTime until = wanted.sources.at(log).history_until;
    const bool has_new_history =
        until.finite() && (!known || !has_history_until(before->second.definition, until));
    const bool whole = source == saved.sources.end() || has_new_history ||
                       (until.finite() ? !source->second.has_lost_start
                                       : std::ranges::all_of(source->second.cursors, can_rewind));
    rewound_.insert(log);
    const std::string reason =
        whole ? fmt::format("{}, so `{}` is read from its start while its triggers wait", change, log)
              : fmt::format("{}, and the start of `{}` can no longer be read, so it would lack rows", change,
                            log);
    items_.push_back({Outcome::rebuilt, "feature", name, reason, !whole});
  }
  for (const auto& [name, feature] : saved.features) {
    if (!wanted.features.contains(name)) items_.push_back({Outcome::dropped, "feature", name, removed, true});
  }
  add_new_columns(wanted);
}

void Redeployment::add_new_columns(const Manifest& wanted) {
  for (auto& [feature, rows] : kept_row_sets_) {
    for (const auto& [member, same] : kept_row_sets_) {
      if (same.name != rows.name || !grown_.contains(rows.name)) continue;
      for (const RowColumn& column : wanted.features.at(member).columns) {
        if (std::ranges::count(rows.columns, column) == 0) rows.columns.push_back(column);
      }
    }
  }
}

std::optional<Duration> Redeployment::growth_of(const std::string& row_set) const {
  const auto found = grown_.find(row_set);
  return found == grown_.end() ? std::nullopt : std::optional(found->second);
}

void Redeployment::keep_rows(const std::string& feature, const SavedRowSet& rows) {
  kept_row_sets_.emplace(feature, rows);
  keep({stream::progress, stream::rows_log, stream::rows_runs, stream::rows_run, stream::table_log,
        stream::table_runs, stream::table_run, RowGaps::stream, stream::cold_runs, stream::cold_run},
       rows.name);
}

void Redeployment::compare_triggers(const Manifest& saved, const Manifest& wanted) {
  const auto held_text = [](std::uint64_t held) {
    return fmt::format("{} held trigger{}", held, held == 1 ? "" : "s");
  };
  for (const auto& [name, trigger] : wanted.triggers) {
    const auto before = saved.triggers.find(name);
    if (before == saved.triggers.end() || before->second.source != trigger.source) {
      items_.push_back({Outcome::added, "trigger", name, "it starts where its source stands"});
    } else {
      items_.push_back({Outcome::kept, "trigger", name, held_text(before->second.held)});
      keep({stream::held, stream::parked, stream::dedup, stream::rebuild_dedup}, name);
    }
  }
  for (const auto& [name, trigger] : saved.triggers) {
    const auto now = wanted.triggers.find(name);
    if (now != wanted.triggers.end() && now->second.source == trigger.source) continue;
    const std::string reason = now == wanted.triggers.end() ? removed : "its source changed";
    items_.push_back({Outcome::dropped, "trigger", name,
                      trigger.held == 0
                          ? reason
                          : fmt::format("{}, and {} would get no decision", reason, held_text(trigger.held)),
                      trigger.held > 0});
  }
}

void Redeployment::compare_repairs(const SavedRepairs& repairs) {
  if (!repairs.later_repair.empty()) {
    items_.push_back(
        {Outcome::dropped, "repair", repairs.later_repair,
         "this state is older than the repair which that file tells of, so it would serve the old "
         "values while readers have the new ones. Restore a later backup, or go ahead and repair again",
         true});
  }
  for (const SavedRepairs::Slice& slice : repairs.slices) {
    const bool is_rebuilt = rewinds(slice.source);
    for (const std::string& files : slice.exports) {
      items_.push_back({Outcome::kept, "export", files,
                        fmt::format("the state holds its records for `{}`{}", slice.name,
                                    is_rebuilt ? ", and the rebuild applies them again" : "")});
    }
    if (slice.has_unkept_export && is_rebuilt) {
      items_.push_back(
          {Outcome::dropped, "repair", slice.name,
           "an earlier version of tidegate swapped it in and kept no export, so a rebuilt feature "
           "would lack what an export gave the slice. After the rebuild, repair it again",
           true});
    }
    if (slice.loses_staging) {
      items_.push_back({Outcome::dropped, "repair", slice.name,
                        "it was not swapped in, and the source's features changed; start it again"});
    }
    if (slice.loses_rollback) {
      items_.push_back({Outcome::dropped, "old view", slice.name,
                        "the source's features changed, so the repair can no longer be rolled back"});
    }
  }
}

void Redeployment::keep(std::initializer_list<std::string_view> kinds, const std::string& owner) {
  for (const std::string_view kind : kinds) kept_.emplace(kind, owner);
}

bool Redeployment::keeps_stream(std::string_view name) const {
  const auto [kind, owner] = stream::split(name);
  return kind == Manifest::stream || kind == stream::row_sets || kind == repair_epoch_stream ||
         kind == repair_goals_stream || kind == Erasures::stream || kind == stream::landing ||
         kind == stream::landing_rows || kept_.contains({std::string(kind), std::string(owner)});
}

std::string Redeployment::refusal() const {
  std::string losses;
  for (const Item& item : items_) {
    if (item.loses) losses += "\n  " + describe(item);
  }
  if (losses.empty()) return {};
  return fmt::format("this change would lose state:{}\nUndo the change, or pass {} to go ahead.", losses,
                     state_loss_flag);
}

std::string_view name_of(Redeployment::Outcome outcome) {
  constexpr std::array<std::string_view, 4> names{"kept", "added", "rebuilt", "dropped"};
  return names[static_cast<std::size_t>(outcome)];
}

std::string describe(const Redeployment::Item& item) {
  return fmt::format("{} {} `{}`{}{}", name_of(item.outcome), item.kind, item.name,
                     item.reason.empty() ? "" : ": ", item.reason);
}

}  // namespace tidegate
