#include "plan/kept_rows.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "base/pack.hpp"
#include "plan/fingerprint.hpp"

namespace tidegate {
namespace {

/// A feature's fingerprint, taken apart.
struct RowDefinition {
  explicit RowDefinition(std::string_view fingerprint)
      : aggregates(stored_values_of(fingerprint).aggregates) {
    std::string computed_name;
    auto aggregate = aggregates.begin();
    for (Unpacker in(fingerprint); !in.done();) {
      const std::string name(in.text());
      const std::string value(in.text());
      if (name == "aggregate") ++aggregate;
      if (name == "parameter") aggregate[-1].parameter = value;
      if (name == "computed") computed_name = value;
      if (name == "as") computed[computed_name] = value;
      if (name == "window" || name == "tumble" || name == "ttl") spans[name] = Duration{std::stoll(value)};
      if (name == "changelog") folds = value == "0" && !aggregates.empty();
      if (chooses_rows(name)) rows.emplace_back(name, value);
    }
  }

  static bool chooses_rows(std::string_view name) {
    constexpr std::array<std::string_view, 10> others{
        "aggregate", "fold", "field", "parameter", "own window", "window", "tumble", "ttl", "computed", "as"};
    return std::ranges::count(others, name) == 0;
  }

  Duration span(const std::string& name) const { return spans.contains(name) ? spans.at(name) : forever; }

  /// How far back from a read its rows are kept at least, and how far it reads at most.
  Duration keeps() const {
    return std::min({span("window") - Duration{1}, span("tumble") - Duration{1}, span("ttl")});
  }
  Duration reads() const {
    // A closed window ends up to its length before the read, and a local day may be longer than others.
    const Duration tumble = spans.contains("tumble") && span("tumble") < forever / 4
                                ? 2 * span("tumble") + std::chrono::hours{2}
                                : forever;
    return std::min({span("window") - Duration{1}, tumble, span("ttl")});
  }

  std::vector<Aggregate> aggregates;
  std::vector<std::pair<std::string, std::string>> rows;  ///< The settings that choose its rows.
  std::map<std::string, std::string> computed;
  std::map<std::string, Duration> spans;
  bool folds = false;  ///< Without a span, it keeps only a summary of its old rows.
};

/// Whether the summary that was folded for `known` also holds this aggregate.
bool is_folded_for(const Aggregate& aggregate, const RowDefinition& known) {
  using enum AggregateFunction;
  const auto family = [](AggregateFunction function) {
    return function == variance ? stddev : function == median ? quantile : function;
  };
  const AggregateFunction own = family(aggregate.function);
  if (own == count || own == sum || own == min || own == max || own == avg) return true;
  return std::ranges::any_of(known.aggregates, [&](const Aggregate& other) {
    return family(other.function) == own && other.field == aggregate.field &&
           (own == quantile || other.parameter == aggregate.parameter);
  });
}

bool reaches_back(const RowDefinition& known, const RowDefinition& wanted) {
  if (!known.spans.empty())
    return known.spans == wanted.spans || (!wanted.spans.empty() && wanted.reads() <= known.keeps());
  if (!known.folds) return true;
  return wanted.spans.empty() && std::ranges::all_of(wanted.aggregates, [&](const Aggregate& one) {
           return is_folded_for(one, known);
         });
}

/// The features that a row set was kept for, as a wanted one sees them.
struct SavedRows {
  SavedRows(const WantedRows& wanted, const RowDefinition& own,
            const std::vector<std::string_view>& fingerprints) {
    for (const std::string_view fingerprint : fingerprints) {
      const RowDefinition& known = features.emplace_back(fingerprint);
      are_same &= known.rows == own.rows && known.aggregates.empty() == own.aggregates.empty();
      computed.insert(known.computed.begin(), known.computed.end());
      for (const Aggregate& aggregate : known.aggregates) fields.push_back(aggregate.field);
    }
    are_same &= std::ranges::includes(wanted.computed, computed);
  }

  /// A column that no feature has read lately may have been filled under other settings.
  bool is_read(const RowColumn& column) const {
    return column.use == ColumnUse::doubt || std::ranges::count(fields, column.field) > 0;
  }

  std::vector<RowDefinition> features;
  std::map<std::string, std::string> computed;
  std::vector<std::string> fields;
  bool are_same =
      true;  ///< They chose the rows that the wanted one does, and what they computed means the same.
};

}  // namespace

bool rows_suffice(const WantedRows& wanted, const std::vector<RowColumn>& columns,
                  const std::vector<std::string_view>& fingerprints) {
  const RowDefinition own(wanted.fingerprint);
  const SavedRows saved(wanted, own, fingerprints);
  const auto is_kept = [&](const RowColumn& column) {
    return std::ranges::count(columns, column) > 0 && saved.is_read(column);
  };
  return saved.are_same && std::ranges::all_of(wanted.columns, is_kept) &&
         std::ranges::includes(saved.computed, own.computed) &&
         std::ranges::any_of(saved.features,
                             [&](const RowDefinition& known) { return reaches_back(known, own); });
}

std::optional<Duration> rows_can_grow(const WantedRows& wanted, const std::vector<RowColumn>& columns,
                                      const std::vector<std::string_view>& fingerprints) {
  const RowDefinition own(wanted.fingerprint);
  const SavedRows saved(wanted, own, fingerprints);
  const auto is_kept_or_new = [&](const RowColumn& column) {
    return std::ranges::count(columns, column) == 0 || saved.is_read(column);
  };
  // A field that was plain when the saved rows were made may be computed now.
  const auto is_same_or_new = [&](const auto& field) {
    const auto names_it = [&](const auto& setting) {
      return setting.second.find(field.first) != std::string::npos;
    };
    return saved.computed.contains(field.first) ||
           (std::ranges::count(saved.fields, field.first) == 0 && std::ranges::none_of(own.rows, names_it));
  };
  // Without a window nothing ever fills, and old rows are folded.
  const auto keeps_all = [](const RowDefinition& definition) { return definition.spans.empty(); };
  if (!saved.are_same || keeps_all(own) || std::ranges::any_of(saved.features, keeps_all) ||
      !std::ranges::all_of(wanted.columns, is_kept_or_new) ||
      !std::ranges::all_of(own.computed, is_same_or_new))
    return std::nullopt;
  Duration kept{0};
  for (const RowDefinition& known : saved.features)
    kept = std::max(kept, reaches_back(known, own) ? forever : known.keeps());
  return kept;
}

}  // namespace tidegate
