#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "admin/console/words.hpp"
#include "messages/inquiry.hpp"

// The commands that put a question to a node, at the console or as `/v1/COMMAND`. Whatever is wrong with one
// is a UsageError.
namespace tidegate::console {

/// What a command's first argument names.
enum class Names : std::uint8_t { nothing, kind, actor, feature, trigger, id, output, source };

struct CommandForm {
  std::string_view name;
  Inquiry::Topic topic;
  Names argument;
  std::vector<std::string_view> options;
  std::vector<std::string_view> members;  ///< Those of `Findings` that its JSON has.
  std::string_view usage, purpose, example;
};

std::span<const CommandForm> command_forms();
const CommandForm& form_named(std::string_view name);

struct Command {
  const CommandForm* form = nullptr;
  Inquiry inquiry;
  std::optional<Duration> lasts;  ///< How long `tap` or `top` goes on.
};

using Options = std::map<std::string, std::string, std::less<>>;

/// An option with no value counts as absent.
Command make_command(const CommandForm& form, std::vector<std::string> arguments, const Options& options);
/// An option is written `limit 5`, `--limit 5` or `limit=5`. There must be a word.
Command read_command(const std::vector<Word>& words);

}  // namespace tidegate::console
