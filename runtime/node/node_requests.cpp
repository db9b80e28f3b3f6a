#include "runtime/node/node_requests.hpp"

#include "base/pack_fields.hpp"
#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"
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

}  // namespace

AdminResponse handle_for_node(NodeParts& node, const AdminRequest& request) {
  if (request.kind == AdminRequest::Kind::erase) return take_erasure_step(node, request.erasure);
  if (request.kind == AdminRequest::Kind::repair)
    return take_repair_step(node, unpacked<RepairRequest>(request.name));
  const auto block_of = [](const StreamWrite& write) { return std::string(write.blocks.front().view()); };
  return {.manifests = {{node.topology->options.version(), block_of(node.manifest->write(*node.feeder)),
                         block_of(write_row_sets(node.topology->describe_row_sets()))}}};
}

}  // namespace tidegate
