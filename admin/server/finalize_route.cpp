#include "admin/server/finalize_route.hpp"

#include <algorithm>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/retry.hpp"
#include "base/time_text.hpp"
#include "messages/finalize_command.hpp"

namespace tidegate::http {
namespace {

constexpr std::string_view finalize_path = "/v1/finalize";

FinalizeCommand read_finalize_command(const Json& body) {
  const auto& names = FinalizeCommand::action_names;
  const auto* action = std::ranges::find(names, body["action"].string());
  if (action == names.end() || body["table"].string().empty())
    throw UsageError(
        R"(the body has an action, retire, reinstate or force, as in {"action":"retire","table":"orders","slice":"eu"})");
  FinalizeCommand command{static_cast<FinalizeCommand::Action>(action - names.begin()),
                          body["table"].string(), key_text(json_string(body["slice"].string()))};
  if (command.action != FinalizeCommand::Action::force) return command;
  const TimeReader times({});
  const std::optional<EventTime> until = times.read(body["until"].string());
  if (!until) throw UsageError("until: " + times.explain(body["until"].string()));
  command.until = *until;
  return command;
}

bool shows_outcome(const FinalizeInfo& table, const FinalizeCommand& command) {
  if (command.action == FinalizeCommand::Action::force) return table.watermark >= command.until;
  const bool is_retired = std::ranges::count(table.retired, unquote('"' + command.slice + '"')) > 0;
  return is_retired == (command.action == FinalizeCommand::Action::retire);
}

Json carry_out(Inspector& inspector, const FinalizeCommand& command, const Request& request) {
  using namespace std::chrono_literals;
  FinalizeInfo table;
  // The command is sent each time, since a task that moves forgets what it has not committed.
  const bool is_done =
      retry(Deadline(1min, [&] { return request.is_cancelled(); }), Backoff(20ms, 500ms), [&] {
        const AdminResponse taken = inspector.ask(
            {.kind = AdminRequest::Kind::finalize, .name = std::string(packed(command).view())}, 10s);
        if (taken.fault == AdminResponse::Fault::invalid || taken.fault == AdminResponse::Fault::not_found)
          throw UsageError(taken.error);
        const AdminResponse status = inspector.ask({.kind = AdminRequest::Kind::watermarks}, 10s);
        const auto found = std::ranges::find(status.finalized, command.table, &FinalizeInfo::table);
        if (found != status.finalized.end()) table = *found;
        return !table.table.empty() && shows_outcome(table, command);
      });
  if (!is_done)
    throw HttpError(
        503, "the table has not taken the command yet" + (table.fault.empty() ? "" : ": " + table.fault));
  log_info("`{}`: {} on request", command.table,
           FinalizeCommand::action_names[static_cast<std::size_t>(command.action)]);
  return Json::object({{"table", table.table},
                       {"watermark", Json::raw(time_json(table.watermark))},
                       {"slowest_slice", Json::string_or_null(table.slowest_slice)},
                       {"retired", Json::array(table.retired)}});
}

}  // namespace

void add_finalize_route(Routes& routes, Inspector& inspector) {
  routes.post(finalize_path, [&inspector](const Request& request) {
    request.allow_only({});
    const FinalizeCommand command = read_finalize_command(Json::parse(request.body).value_or(Json()));
    return Response{carry_out(inspector, command, request).dump() + '\n'};
  });
}

Json request_finalize(const NodeClient& node, const Json& command) {
  return Json::parse(node.body_of(node.change(finalize_path, command.dump()))).value_or(Json());
}

}  // namespace tidegate::http
