#include <fmt/format.h>

#include <functional>
#include <string>

#include "cli/commands.hpp"
#include "cli/report.hpp"

// The man page and the shell completion, made from the commands themselves.
namespace tidegate::cli {
namespace {

std::vector<const CLI::App*> commands_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

std::vector<const CLI::Option*> options_of(const CLI::App& app) {
  return app.get_options([](const CLI::Option* option) { return !option->get_group().empty(); });
}

/// Visits the program and every command under it, each with its full name, such as `tidegate state verify`.
void for_each_command(const CLI::App& app, const std::string& words,
                      const std::function<void(const CLI::App&, const std::string&)>& visit) {
  visit(app, words);
  for (const CLI::App* command : commands_of(app))
    for_each_command(*command, fmt::format("{} {}", words, command->get_name()), visit);
}

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char byte : text) {
    out += byte == '\\'   ? "\\e"
           : byte == '-'  ? "\\-"
           : byte == '\'' ? "\\(aq"
           : byte == '\n' ? "\n\\&"
                          : std::string(1, byte);
  }
  return out;
}

std::string manual(const CLI::App& program) {
  std::string page = fmt::format(
      ".TH TIDEGATE 1 \"\" \"tidegate {}\"\n.SH NAME\ntidegate \\- {}\n.SH SYNOPSIS\n.B tidegate\nCOMMAND "
      "[OPTIONS]\n.SH COMMANDS\n",
      TIDEGATE_VERSION, program.get_description());
  for_each_command(program, "tidegate", [&](const CLI::App& command, const std::string& words) {
    if (&command == &program) return;
    page += fmt::format(".SS {}\n{}.\n", words, roff(command.get_description()));
    for (const CLI::Option* option : options_of(command)) {
      if (option == command.get_help_ptr()) continue;
      const std::string value = option->get_positional() ? "" : option->get_type_name();
      page += fmt::format(".TP\n\\fB{}\\fR {}\n{}\n",
                          roff(option->get_name(option->get_positional(), !option->get_positional())),
                          roff(value.substr(0, value.find(":INT"))), roff(option->get_description()));
    }
    page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff(command.get_footer()));
  });
  return page +
         ".SH EXIT STATUS\n0 if it is done, 1 if it failed, 2 for wrong usage or an invalid pipeline. "
         "diff gives 1 if there are differences, and 2 if it failed.\n"
         ".SH FILES\nThe manual is in share/doc/tidegate, and examples are in share/tidegate, under the "
         "prefix of the installation.";
}

std::string completion(const CLI::App& program) {
  std::string cases;
  for_each_command(program, "tidegate", [&](const CLI::App& command, const std::string& words) {
    std::vector<std::string> names;
    for (const CLI::App* under : commands_of(command)) names.push_back(under->get_name());
    std::vector<std::string> flags;
    for (const CLI::Option* option : options_of(command)) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    // The shell takes the first pattern that matches, so a subcommand must come before its parent.
    cases.insert(0, fmt::format("    '{} '*) commands='{}' flags='{}' ;;\n", words, fmt::join(names, " "),
                                fmt::join(flags, " ")));
  });
  return fmt::format(R"(_tidegate() {{
  local commands flags word=${{COMP_WORDS[COMP_CWORD]}}
  case "tidegate ${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  [[ $word == -* ]] && commands=$flags
  COMPREPLY=($(compgen -W "$commands" -- "$word"))
}}
complete -o default -F _tidegate tidegate)",
                     cases);
}

}  // namespace

void add_self_description(CLI::App& app) {
  app.add_subcommand("completion", "Print the shell completion, for bash, or zsh with bashcompinit")
      ->footer("Example:\n  source <(tidegate completion)")
      ->callback([&app] { print_report(completion(app)); });
  app.add_subcommand("manual", "Print the man page")
      ->footer("Example:\n  tidegate manual | man -l -")
      ->callback([&app] { print_report(manual(app)); });
}

}  // namespace tidegate::cli
