#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "messages/admin_response.hpp"
#include "messages/output_batch.hpp"
#include "runtime/monitor/diagnosis.hpp"

namespace tidegate {

/// Keeps the open alerts and the last closed ones. Each change is logged, and becomes one line for the
/// `alerts` output, which the caller takes and writes.
class AlertLog {
 public:
  /// An alert's name, and a slice in plain text.
  using Name = std::pair<std::string, std::string>;

  /// Opens the alert or reassigns it to the diagnosis's owner, or closes it if there is no diagnosis. The
  /// caller fills in only the names in `alert`. `contacts` is indexed by Owner.
  void update(AlertInfo alert, const SliceProgress& slice, const std::optional<Diagnosis>& diagnosis,
              const std::array<std::string, owner_names.size()>& contacts);
  /// Closes the alerts that `update` has not been called for since the last call of this function.
  void close_unwatched(EventTime now);

  /// Null unless this alert is open.
  const AlertInfo* find(const Name& name) const;
  /// Whether it is open for any slice.
  bool has_open(const std::string& alert) const {
    const auto first = open_.lower_bound({alert, ""});
    return first != open_.end() && first->first.first == alert;
  }
  std::vector<AlertInfo> list() const;
  OutputBatch take_records() { return std::exchange(records_, {}); }

  bool is_unsaved() const { return unsaved_; }
  Bytes save();
  void restore(std::string_view block);
  /// Applies a line that an earlier run wrote after its last checkpoint. A line that is not a JSON object is
  /// ignored.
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
  OutputBatch records_;
  bool unsaved_ = false;
};

}  // namespace tidegate
