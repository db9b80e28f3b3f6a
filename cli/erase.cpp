#include <fmt/format.h>

#include <memory>

#include "admin/server/erase_route.hpp"
#include "base/count_text.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/report.hpp"
#include "cluster/member/node_directory.hpp"
#include "runtime/node/saved_erasure.hpp"

namespace tidegate::cli {
namespace {

struct EraseFlags {
  std::string assignment;
  std::string state;
  HttpFlags http;
  bool json = false;
};

std::uint64_t count_in_report(const Json& report, std::string_view name) {
  return static_cast<std::uint64_t>(report[name].integer().value_or(0));
}

std::string describe_erasure(const Json& report) {
  const auto count = [&](std::string_view name, std::string_view noun) {
    return counted(count_in_report(report, name), noun);
  };
  std::string text = fmt::format(
      "erased {}, {} in the rows of other keys, and {}; sent {}\nout of reach:", count("rows", "row"),
      count("values", "value"), count("stored_keys", "stored key"), count("tombstones", "tombstone"));
  for (const Json& place : report["out_of_reach"].items()) text += "\n  " + place.string();
  return text;
}

Json erase_value(const EraseFlags& flags) {
  const std::size_t mark = flags.assignment.find('=');
  if (mark == 0 || mark == std::string::npos || mark + 1 == flags.assignment.size())
    throw UsageError("erase: name what to erase as FIELD=VALUE, such as card=4111");
  const std::string field = flags.assignment.substr(0, mark);
  const std::string value = flags.assignment.substr(mark + 1);
  if (flags.state.empty() && flags.http.address.empty())
    throw UsageError("erase: give --connect HOST:PORT for a running node, or --state DIR for a stopped one");
  if (!flags.state.empty() && cluster::NodeDirectory::exists(flags.state))
    throw Failure(flags.state + " holds only copies of a cluster's state: erase with --connect");
  if (!flags.state.empty()) return http::erasure_json(erase_from_state(flags.state, field, value));
  http::NodeClient node = flags.http.client();
  // The time grows with the state, and giving up here would not stop it.
  node.timeout = {};
  return http::request_erasure(node, field, value);
}

}  // namespace

void add_erase(CLI::App& app) {
  const auto flags = std::make_shared<EraseFlags>();
  CLI::App* command =
      app.add_subcommand("erase", "Remove a person's value from a node, a cluster or a state, for good");
  command->add_option("FIELD=VALUE", flags->assignment, "A field of the records, and the value to erase")
      ->required();
  CLI::Option* connect = flags->http.add_connect(*command);
  command->add_option("--state", flags->state, "Erase from a stopped node's state instead")
      ->type_name("DIR")
      ->excludes(connect);
  add_json_flag(*command, flags->json);
  command->footer("Example:\n  tidegate erase card=4111 --connect 127.0.0.1:9464");
  command->callback([flags] {
    const Json report = erase_value(*flags);
    print_report(flags->json ? report.dump() : describe_erasure(report));
    if (const std::uint64_t held = count_in_report(report, "held_triggers"); held > 0)
      throw Failure(
          fmt::format("the value is still in the events of {}; erase it again once they are decided",
                      counted(held, "held trigger")));
  });
}

}  // namespace tidegate::cli
