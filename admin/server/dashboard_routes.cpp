#include "admin/server/dashboard_routes.hpp"

#include <fmt/core.h>
#include <memory>

#include "admin/dashboard/dashboard_files.hpp"
#include "admin/server/outcome_history.hpp"

namespace tidegate::http {
namespace {

std::string_view type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html";
  if (name.ends_with(".css")) return "text/css";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/javascript";
}

}  // namespace

void add_dashboard_routes(Routes& routes, Inspector& inspector) {
  for (const DashboardFile& file : dashboard_files()) {
    routes.get(file.name == "index.html" ? "/" : fmt::format("/dashboard/{}", file.name),
               [file](const Request& /*request*/) {
                 return Response{std::string(file.content), 200,
                                 fmt::format("{}; charset=utf-8", type_of(file.name))};
               });
  }
  routes.get("/v1/outcomes", [history = std::make_shared<OutcomeHistory>(inspector)](
                                 const Request& /*request*/) { return Response{history->json()}; });
}

}  // namespace tidegate::http
