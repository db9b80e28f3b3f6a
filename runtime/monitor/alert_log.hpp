#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "messages/admin_response.hpp"
#include "runtime/monitor/diagnosis.hpp"

namespace tidegate {

/// Which alerts are open. Each change is logged, and becomes one line for the `alerts` output.
class AlertLog {
 public:
  /// An alert's name, and a slice in the user's characters.
  using Name = std::pair<std::string, std::string>;

  /// Opens, reassigns or closes. `alert` gives the names; `contacts` are by owner.
  void update(AlertInfo alert, const SliceProgress& slice, const std::optional<Diagnosis>& diagnosis,
              const std::array<std::string, owner_names.size()>& contacts);
  /// Closes those that `update` has not been told of since the last call.
  void close_unwatched(EventTime now);

  const AlertInfo* find(const Name& name) const;
  std::vector<AlertInfo> list() const;
  Bytes take_lines() { return std::exchange(lines_, {}); }

  bool is_unsaved() const { return unsaved_; }
  Bytes save();
  void restore(std::string_view block);
  /// Takes note of a line that an earlier run wrote after its last checkpoint.
  void replay(const std::string& line);

 private:
  struct OpenAlert {
    AlertInfo info;
    bool watched = false;
    EventTime owner_confirmed_at;
  };

  void close(std::map<Name, OpenAlert>::iterator open, const SliceProgress& slice, std::string reason);
  void write(const AlertInfo& alert, std::string_view state, const SliceProgress& slice);

  std::map<Name, OpenAlert> open_;
  std::deque<AlertInfo> closed_;
  Bytes lines_;
  bool unsaved_ = false;
};

}  // namespace tidegate
