#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

inline constexpr const char* state_loss_flag = "--allow-state-loss";

/// A kind of stream whose owner is a source, for the exports that its repairs keep.
inline constexpr std::string_view export_stream = "export";
inline constexpr const char* repair_epoch_stream = "repair_epoch";
inline constexpr const char* repair_goals_stream = "repair_goals";

/// What a state holds of repairs, which a rebuild from the log alone would undo.
struct SavedRepairs {
  struct Slice {
    std::string source;
    std::string name;                  ///< With its source's, for messages.
    std::vector<std::string> exports;  ///< The files of those that are kept.
    bool has_unkept_export = false;    ///< An earlier version may have swapped one in.
    bool loses_staging = false;        ///< The source's features have changed, so a staged repair is dropped.
    bool loses_rollback = false;       ///< For the same reason, the old view is dropped.
  };
  std::vector<Slice> slices;
  std::string later_repair;  ///< The file that tells of a repair which the state lacks, if there is one.
};

/// What becomes of saved state under a pipeline that may have changed. State is matched by name.
class Redeployment {
 public:
  enum class Outcome : std::uint8_t { kept, added, rebuilt, dropped };
  struct Item {
    Outcome outcome;
    std::string_view kind;
    std::string name;
    std::string reason;  ///< May be empty if it is kept.
    bool loses = false;  ///< It happens only with `state_loss_flag`.
  };
  /// Whether a partition can be read again from its first record.
  using CanRewind = std::function<bool(const std::string& cursor)>;

  Redeployment(const Manifest& saved, const Manifest& wanted, const CanRewind& can_rewind,
               const SavedRepairs& repairs = {});

  const std::vector<Item>& items() const { return items_; }
  /// Empty if nothing would be lost.
  std::string refusal() const;

  bool keeps_stream(std::string_view name) const;
  /// For `GateOptions::saved_row_sets`.
  const SavedRowSets& kept_row_sets() const { return kept_row_sets_; }
  /// Whether the source is read from its start again, for a feature's sake.
  bool rewinds(const std::string& source) const { return rewound_.contains(source); }

  /// If a kept row set is to keep more from now on: as `RowGrowth`'s.
  std::optional<Duration> growth_of(const std::string& row_set) const;

 private:
  void add_new_columns(const Manifest& wanted);
  void compare_features(const Manifest& saved, const Manifest& wanted, const CanRewind& can_rewind);
  void keep_rows(const std::string& feature, const SavedRowSet& rows);
  void compare_triggers(const Manifest& saved, const Manifest& wanted);
  void compare_repairs(const SavedRepairs& repairs);
  void keep(std::initializer_list<std::string_view> kinds, const std::string& owner);

  std::vector<Item> items_;
  std::set<std::string> rewound_;
  SavedRowSets kept_row_sets_;
  std::map<std::string, Duration> grown_;               ///< By row set.
  std::set<std::pair<std::string, std::string>> kept_;  ///< Kinds of stream, and their owners.
};

std::string_view name_of(Redeployment::Outcome outcome);
/// Such as "rebuilt feature `risk`: its definition changed".
std::string describe(const Redeployment::Item& item);

}  // namespace tidegate
