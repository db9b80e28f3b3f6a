#include <fmt/format.h>

#include "admin/server/finalize_route.hpp"
#include "base/terminal_text.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/report.hpp"

namespace tidegate::cli {
namespace {

struct FinalizeFlags {
  std::string table, slice, until;
  HttpFlags http;
  bool json = false;
};

void finalize_command(const char* action, const FinalizeFlags& flags) {
  http::NodeClient node = flags.http.client();
  node.timeout = std::chrono::minutes{2};
  const Json table = http::request_finalize(
      node,
      Json::object(
          {{"action", action}, {"table", flags.table}, {"slice", flags.slice}, {"until", flags.until}}));
  if (flags.json) return print_report(table.dump());
  std::string text = fmt::format("{} is final up to {}", flags.table,
                                 table["watermark"].is_null() ? "no time yet" : table["watermark"].string());
  if (!table["slowest_slice"].is_null()) text += "; slowest slice: " + table["slowest_slice"].dump();
  if (!table["retired"].items().empty()) text += "; retired: " + table["retired"].dump();
  print_report(printable(text));
}

}  // namespace

void add_finalize(CLI::App& app) {
  CLI::App* group = app.add_subcommand(
      "finalize", "Let a [finalize] table go on without a slice, or declare partitions final");
  group->require_subcommand(1);
  const auto flags = std::make_shared<FinalizeFlags>();
  const auto add = [&](const char* action, const char* purpose) {
    CLI::App* command = group->add_subcommand(action, purpose);
    command->add_option("NAME", flags->table, "The [finalize] table")->required();
    flags->http.add_connect(*command)->required();
    add_json_flag(*command, flags->json);
    command->callback([flags, action] { finalize_command(action, *flags); });
    return command;
  };
  for (CLI::App* command : {add("retire", "A slice stops holding the table back"),
                            add("reinstate", "A retired slice counts again")})
    command->add_option("--slice", flags->slice, "The slice")->type_name("S")->required();
  add("force", "Declare partitions final, and mark them as forced")
      ->add_option("--until", flags->until, "The end of the last one")
      ->type_name("TIME")
      ->required();
  group->footer(
      "Examples:\n  tidegate finalize retire orders --slice EU --connect 127.0.0.1:9464\n"
      "  tidegate finalize force orders --until 2026-01-01T11:00:00Z --connect 127.0.0.1:9464");
}

}  // namespace tidegate::cli
