#include "cli/admin_endpoint.hpp"

#include "admin/server/node_routes.hpp"
#include "admin/server/repair_route.hpp"
#include "admin/server/trigger_route.hpp"

namespace tidegate::cli {

AdminEndpoint::AdminEndpoint(RunFlags& flags, const Plan& plan, bool is_live)
    : trials_(inspector_, is_live), server_(flags.http.listen()) {
  if (!server_) return;
  http::Routes& routes = routes_.emplace(*server_);
  flags.options.inspector = &inspector_;
  flags.options.repair_desk = &repair_desk_;
  add_repair_route(routes, repair_desk_);
  http::add_node_routes(routes, inspector_);
  trials_.use(plan);
  http::add_trigger_route(routes, trials_);
  server_->start();
}

}  // namespace tidegate::cli
