#pragma once

#include <optional>
#include <string>

#include "messages/snapshot.hpp"
#include "runtime/kafka/markers.hpp"

// What the state holds about transactions.
namespace tidegate::kafka {

/// Whose transactions these are, and the last one that the state includes.
struct Journal {
  static std::optional<Journal> read(const SavedState& saved);
  StreamWrite write() const;

  std::string transactional_id;
  std::string key;  ///< Of the markers. It stays with the state, and with copies of it.
  Marker last;
};

/// A checkpoint that counts if, and only if, the transaction with its marker was committed.
struct Prepared {
  static bool exists(const SavedState& saved);
  static std::optional<Prepared> read(const SavedState& saved);
  static StreamWrite write(const Marker& marker, const Snapshot& snapshot);
  static StreamWrite removal();

  Marker marker;
  Snapshot snapshot;
};

}  // namespace tidegate::kafka
