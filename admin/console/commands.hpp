#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "admin/console/words.hpp"
#include "messages/admin_request.hpp"

// The commands that send an admin request, from the console or as `/v1/COMMAND`. These functions throw a
// UsageError for an unknown or malformed command.
namespace tidegate::console {

/// What a command's first argument names.
enum class ArgumentKind : std::uint8_t { nothing, kind, actor, feature, trigger, id, output, source };

/// One command's syntax, help text and request.
struct CommandSpec {
  std::string_view name;
  AdminRequest::Kind kind;
  ArgumentKind argument;
  std::vector<std::string_view> options;
  std::vector<std::string_view> members;  ///< The members of `AdminResponse` that its JSON shows.
  std::string_view usage, purpose, example;
};

std::span<const CommandSpec> command_specs();
const CommandSpec& spec_named(std::string_view name);

struct Command {
  const CommandSpec* spec = nullptr;
  AdminRequest request;
  std::optional<Duration> duration;  ///< How long `tap` or `top` goes on.
};

using Options = std::map<std::string, std::string, std::less<>>;

/// Builds a command from arguments and options that are already separated, as in a URL. An option with an
/// empty value counts as absent.
Command make_command(const CommandSpec& spec, std::vector<std::string> arguments, const Options& options);
/// Parses a console line, which must have at least one word. An option is written `limit 5`, `--limit 5` or
/// `limit=5`.
Command read_command(const std::vector<Word>& words);

}  // namespace tidegate::console
