#include "runtime/node/node_requests.hpp"

#include "base/pack_fields.hpp"
#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"
#include "runtime/monitor/request_rules.hpp"
#include "runtime/node/live_erasure.hpp"
#include "runtime/node/node_parts.hpp"
#include "runtime/repair/repairs.hpp"
#include "runtime/repair/task_repairs.hpp"

namespace tidegate {
namespace {

AdminResponse take_repair_step(NodeParts& node, const RepairRequest& request) {
  TaskRepairs* const repairs = node.repairs->of_task();
  if (repairs == nullptr) return {};
  const RepairReport report = repairs->handle(request);
  return {.total = repairs->is_pending(request) ? 1U : 0U,
          .repairs = {{node.topology->options.task.value_or(0), std::string(packed(report).view())}}};
}

AdminResponse take_finalize_command(NodeParts& node, const FinalizeCommand& command) try {
  const auto& tables = node.topology->plan.finalize;
  std::vector<std::string_view> names;
  std::ranges::transform(tables, std::back_inserter(names), &FinalizePlan::name);
  index_of_name(command.table, names, "[finalize] table");
  if (command.until > EventTime{node.environment.clock.date().nanos})
    throw UsageError("only the past can be declared final, or every row until then would be late");
  TableReporter* const table = node.finalizer->reporter(command.table);
  if (table == nullptr) return {};
  table->submit(command);
  return {.total = 1};
} catch (const UnknownNameError& error) {
  return AdminResponse::failed(AdminResponse::Fault::not_found, error.what());
} catch (const UsageError& error) {
  return AdminResponse::failed(AdminResponse::Fault::invalid, error.what());
}

}  // namespace

AdminResponse handle_for_node(NodeParts& node, const AdminRequest& request) {
  if (request.kind == AdminRequest::Kind::erase) return take_erasure_step(node, request.erasure);
  if (request.kind == AdminRequest::Kind::finalize)
    return take_finalize_command(node, unpacked<FinalizeCommand>(request.name));
  if (request.kind == AdminRequest::Kind::repair)
    return take_repair_step(node, unpacked<RepairRequest>(request.name));
  const auto block_of = [](const StreamWrite& write) { return std::string(write.blocks.front().view()); };
  return {.manifests = {{node.topology->options.version(), block_of(node.manifest->write(*node.feeder)),
                         block_of(write_row_sets(node.topology->describe_row_sets()))}}};
}

}  // namespace tidegate
