#include "runtime/monitor/alert_log.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

/// An alert moves to another owner only once its present one has gone this long without being at fault. A
/// restart or a burst puts tidegate behind for a moment, which should page nobody new.
constexpr Duration min_time_to_reassign = std::chrono::seconds{3};

}  // namespace

void AlertLog::update(AlertInfo alert, const SliceProgress& slice, const std::optional<Diagnosis>& diagnosis,
                      const std::array<std::string, owner_names.size()>& contacts) {
  const auto known = open_.find({alert.alert, alert.slice});
  if (!diagnosis) {
    const bool has_ended = slice.complete == EventTime::max();
    if (known != open_.end()) close(known, slice, has_ended ? "the source has ended" : "it is fresh again");
    return;
  }
  alert.owner = owner_names[static_cast<std::size_t>(diagnosis->owner)];
  alert.contact = contacts[static_cast<std::size_t>(diagnosis->owner)];
  alert.reason = diagnosis->reason;
  if (known == open_.end()) {
    alert.opened_at = {slice.now.nanos};
    write(alert, "open", slice);
    open_[{alert.alert, alert.slice}] = {alert, true, slice.now};
    return;
  }
  OpenAlert& open = known->second;
  open.watched = true;
  if (!open.owner_confirmed_at.finite()) open.owner_confirmed_at = slice.now;
  const bool has_new_owner = alert.owner != open.info.owner;
  if (has_new_owner && slice.now - open.owner_confirmed_at < min_time_to_reassign) return;
  alert.opened_at = open.info.opened_at;
  open = {std::move(alert), true, slice.now};
  if (has_new_owner) write(open.info, "reassigned", slice);
}

void AlertLog::close_unwatched(EventTime now) {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto open = next++;
    if (!std::exchange(open->second.watched, false)) close(open, {.now = now}, "this is no longer watched");
  }
}

void AlertLog::close(std::map<Name, OpenAlert>::iterator open, const SliceProgress& slice,
                     std::string reason) {
  constexpr std::size_t most_closed = 50;
  closed_.push_front(std::move(open_.extract(open).mapped().info));
  AlertInfo& alert = closed_.front();
  alert.open = false;
  alert.closed_at = {slice.now.nanos};
  alert.reason = std::move(reason);
  write(alert, "closed", slice);
  if (closed_.size() > most_closed) closed_.pop_back();
}

void AlertLog::write(const AlertInfo& alert, std::string_view state, const SliceProgress& slice) {
  unsaved_ = true;
  const Json line = Json::object({{"alert", alert.alert},
                                  {"state", state},
                                  {"time", Json::raw(time_json(slice.now))},
                                  {"feature", Json::string_or_null(alert.feature)},
                                  {"source", alert.source},
                                  {"slice", Json::string_or_null(alert.slice)},
                                  {"owner", alert.owner},
                                  {"page", Json::string_or_null(alert.contact)},
                                  {"reason", alert.reason},
                                  {"opened_at", Json::raw(time_json({alert.opened_at.nanos}))},
                                  {"seen", Json::raw(time_json(slice.seen))},
                                  {"complete", Json::raw(time_json(slice.complete))},
                                  {"published", Json::raw(time_json(slice.published))}});
  records_.open_line().append(line.dump() + '\n');
  // The key identifies the alert, so that in a topic its changes stay in order and compaction keeps the last.
  const Json key = Json::array(std::vector{line["alert"], line["feature"], line["source"], line["slice"]});
  records_.finish_record({.key = records_.keep(key.dump()), .time = slice.now});
  const std::string subject = fmt::format(
      "alert `{}`{}", alert.alert, alert.slice.empty() ? "" : " for slice " + quoted_safely(alert.slice));
  if (!alert.open) {
    return log_info("{} closed after {}: {}", subject, display_duration(alert.closed_at - alert.opened_at),
                    alert.reason);
  }
  log_warning("{} is {}, owner {}{}: {}", subject, state, alert.owner,
              alert.contact.empty() ? "" : " (" + alert.contact + ")", alert.reason);
}

const AlertInfo* AlertLog::find(const Name& name) const {
  const auto found = open_.find(name);
  return found == open_.end() ? nullptr : &found->second.info;
}

std::vector<AlertInfo> AlertLog::list() const {
  std::vector<AlertInfo> all;
  all.reserve(open_.size() + closed_.size());
  for (const auto& entry : open_) all.push_back(entry.second.info);
  all.insert(all.end(), closed_.begin(), closed_.end());
  return all;
}

Bytes AlertLog::save() {
  unsaved_ = false;
  return packed(list());
}

void AlertLog::restore(std::string_view block) {
  for (const AlertInfo& alert : unpacked<std::vector<AlertInfo>>(block)) {
    if (alert.open) {
      open_[{alert.alert, alert.slice}] = {alert};
    } else {
      closed_.push_back(alert);
    }
  }
}

void AlertLog::replay(const std::string& line) {
  const std::optional<Json> json = Json::parse(line);
  if (!json || !json->is_object()) return;
  const auto text = [&](std::string_view name) { return (*json)[name].string(); };
  AlertInfo alert{text("alert"), text("feature"), text("source"), text("slice"),
                  text("owner"), text("page"),    text("reason")};
  alert.opened_at = {TimeReader({}).read(text("opened_at")).value_or(EventTime{}).nanos};
  if (text("state") == "closed") {
    open_.erase({alert.alert, alert.slice});
  } else {
    open_[{alert.alert, alert.slice}] = {alert};
  }
}

}  // namespace tidegate
