#include "admin/server/trigger_route.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "base/time_text.hpp"
#include "runtime/monitor/request_rules.hpp"

namespace tidegate::http {
namespace {

std::optional<Duration> wait_of_trial(const Request& request) {
  request.allow_only({"wait"});
  const auto given = request.query.find("wait");
  if (given == request.query.end()) return std::nullopt;
  const std::optional<Duration> wait = given->second == "0" ? Duration{0} : parse_duration(given->second);
  if (wait && *wait >= Duration{0} && *wait <= Trials::longest_wait) return wait;
  throw HttpError(400, fmt::format("wait: give 0, or a duration of up to {}, such as 50ms",
                                   format_duration(Trials::longest_wait)));
}

}  // namespace

void add_trigger_route(Routes& routes, Trials& trials) {
  routes.post_query("/v1/triggers/*", [&trials, &room = routes.waiting_room()](const Request& request) {
    const std::optional<Duration> wait = wait_of_trial(request);
    if (request.rest.size() != 1) throw HttpError(404, "the path is /v1/triggers/NAME");
    if (!room.try_acquire()) throw HttpError(429, "too many requests are waiting");
    const absl::Cleanup release = [&] { room.release(); };
    try {
      return Response{trials.decide(request.rest.front(), request.body, wait, request.is_cancelled)};
    } catch (const UnknownNameError& error) {
      throw HttpError(404, error.what());
    } catch (const TrialUnavailable& error) {
      throw HttpError(503, error.what());
    }
  });
}

}  // namespace tidegate::http
