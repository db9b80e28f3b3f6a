#pragma once

#include <absl/container/inlined_vector.h>

#include <span>
#include <vector>

#include "storage/history/small_bytes.hpp"
#include "storage/history/view.hpp"

namespace tidegate {

struct Version {
  Stamp stamp;
  Payload payload;
};

/// Whether a version makes its row one of its key's.
inline bool is_standing(const Stamp& stamp) {
  return stamp.op == Op::put && !stamp.foreign;
}

/// The order among versions, which depends on their source's settings.
struct VersionOrder {
  explicit VersionOrder(const SourcePlan& source)
      : has_revision(!source.revision.empty() && source.format != Format::debezium),
        retractions_remove(source.changelog == Changelog::retract) {}

  static bool tied(const Stamp& left, const Stamp& right) {
    return left.time == right.time && left.revision == right.revision;
  }
  /// By time, revision and place in the log.
  static bool logged_before(const Stamp& left, const Stamp& right);
  /// The same, but a late version counts from when it became visible. So nothing that is still to come goes
  /// before a version that the watermark has passed.
  static bool visible_before(const Stamp& left, const Stamp& right);
  bool newer(const Stamp& left, const Stamp& right) const;

  /// With a revision, the later of two tied versions is a redelivery. It is false for Debezium, whose log's
  /// order breaks ties.
  bool has_revision;
  bool retractions_remove;  ///< A `-U` that is dated after its row's newest version removes the row.
};

/// The versions of one row, in `logged_before` order.
class Versions {
 public:
  std::span<const Version> all() const { return {versions_.data(), versions_.size()}; }

  /// Returns null if this very version is there already.
  Version* add(const Stamp& stamp, std::string_view payload);

  /// The newest version that the view sees, which may be a delete or a `-U` that removes the row; or null.
  const Version* newest(const View& view, VersionOrder order) const;

  /// Drops the versions that no view from `horizon` on can end at. Returns how many.
  std::size_t prune(const View& horizon);

  /// For equal rows without a primary key: visits the additions that no removal cancels. Each removal cancels
  /// the first that is left, in `visible_before` order.
  template <class Visit>
  void for_each_standing(const View& view, Visit visit) const {
    const Copies copies = copies_in(view);
    for (std::size_t at = copies.pairs; at < copies.additions.size(); ++at) visit(*copies.additions[at]);
  }
  /// For the same: drops additions and removals that cancel each other in every view from `horizon` on. The
  /// watermark must have passed the horizon, or an older addition may yet take the place of one of them.
  std::size_t cancel_pairs(const View& horizon);

  void shrink() {
    if (2 * versions_.size() <= versions_.capacity()) versions_.shrink_to_fit();
  }

 private:
  struct Copies {
    absl::InlinedVector<const Version*, 8> additions;
    std::size_t pairs = 0;  ///< So many of the first are cancelled.
  };

  Copies copies_in(const View& view) const;
  std::size_t count_up_to(EventTime time) const;
  bool is_retracted(std::size_t index, std::size_t tie_begin, std::size_t tie_end, const View& view) const;

  absl::InlinedVector<Version, 1> versions_;
};

/// The truncations of a source. They are rare, and kept for ever.
class Truncations {
 public:
  void add(const Stamp& stamp) { stamps_.push_back(stamp); }
  const std::vector<Stamp>& all() const { return stamps_; }

  /// Whether a row's newest version makes it one of its key's rows in this view.
  bool stands(const Version* newest, const View& view) const {
    return newest != nullptr && is_standing(newest->stamp) && newest->stamp.time >= view.first &&
           !is_truncated(newest->stamp, view);
  }

 private:
  /// Whether the view sees a truncation that came after this version.
  bool is_truncated(const Stamp& version, const View& view) const {
    return std::any_of(stamps_.begin(), stamps_.end(), [&](const Stamp& truncation) {
      return view.sees(truncation) && VersionOrder::logged_before(version, truncation);
    });
  }

  std::vector<Stamp> stamps_;
};

}  // namespace tidegate
