#include "admin/server/erase_route.hpp"

#include <chrono>
#include <mutex>

#include "base/log.hpp"
#include "base/retry.hpp"

namespace tidegate::http {
namespace {

constexpr std::string_view erase_path = "/v1/erase";

ErasureReport erase_everywhere(Inspector& inspector, ErasureRequest erasure, const Request& request) {
  using namespace std::chrono_literals;
  using Step = ErasureRequest::Step;
  const auto take = [&](Step step, Duration timeout) {
    erasure.step = step;
    AdminResponse response = inspector.ask({.kind = AdminRequest::Kind::erase, .erasure = erasure}, timeout);
    const std::string fault = response.notes.empty() ? response.error : response.notes.front();
    if (!fault.empty()) throw HttpError(503, fault + "; the erasure is not finished, so run it again");
    return std::move(response.erased);
  };
  take(Step::remember, 1min);
  // A held trigger is decided with the event that it came with.
  retry(Deadline(30s), Backoff(10ms, 1s),
        [&] { return request.is_cancelled() || take(Step::count, 1min).held_triggers == 0; });
  ErasureReport report = take(Step::remove, 6h);
  report.add(take(Step::compact, 6h));
  log_info("a value of `{}` is erased on request", erasure.field);
  return report;
}

}  // namespace

void add_erase_route(Routes& routes, Inspector& inspector) {
  routes.post(
      erase_path, [&inspector, one_at_a_time = std::make_shared<std::mutex>()](const Request& request) {
        request.allow_only({});
        const Json body = Json::parse(request.body).value_or(Json());
        const ErasureRequest erasure{.field = body["field"].string(), .value = body["value"].string()};
        if (erasure.field.empty() || erasure.value.empty())
          throw HttpError(
              400, R"(the body names a field and a value as texts, as in {"field":"card","value":"4111"})");
        const std::lock_guard lock(*one_at_a_time);
        return Response{erasure_json(erase_everywhere(inspector, erasure, request)).dump() + '\n'};
      });
}

Json erasure_json(const ErasureReport& report) {
  return Json::object({{"rows", report.rows},
                       {"values", report.values},
                       {"stored_keys", report.stored_keys},
                       {"tombstones", report.tombstones},
                       {"held_triggers", report.held_triggers},
                       {"out_of_reach", Json::array(report.out_of_reach)}});
}

Json request_erasure(const NodeClient& node, const std::string& field, const std::string& value) {
  const std::string body =
      node.body_of(node.change(erase_path, Json::object({{"field", field}, {"value", value}}).dump()));
  return Json::parse(body).value_or(Json());
}

}  // namespace tidegate::http
