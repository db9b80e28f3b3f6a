#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <memory>

#include "base/log.hpp"
#include "base/time_text.hpp"
#include "cli/commands.hpp"
#include "cli/init/first_pipeline.hpp"
#include "cli/init/topic_sample.hpp"
#include "cli/report.hpp"
#include "config/load.hpp"
#include "formats/recoder.hpp"

namespace tidegate::cli {
namespace {

struct InitOptions {
  std::string triggers;
  std::vector<std::string> features;
  InitHints hints;
  std::string encoding;
  std::string output;
  ServerFlags servers;
};

void check_hints(const InitHints& hints, const Sample& triggers, const std::vector<Sample>& features) {
  try {
    const TimeReader reader({.format = hints.time_format});
  } catch (const std::invalid_argument& error) {
    throw UsageError(fmt::format("--time-format cannot be used: {}", error.what()));
  }
  const auto is_in_feature = [&](const std::string& name) {
    return std::ranges::any_of(features, [&](const Sample& rows) { return rows.find(name) != nullptr; });
  };
  for (const std::string& time : hints.times) {
    if (triggers.find(time) == nullptr && !is_in_feature(time))
      throw UsageError(fmt::format("--time: no file has the field `{}`", time));
  }
  for (const std::string& key : hints.keys) {
    const std::size_t equals = key.find('=');
    if (is_in_feature(key.substr(0, equals)) && triggers.find(key.substr(equals + 1)) != nullptr) continue;
    throw UsageError(
        fmt::format("--key: `{}` does not name a field of a feature file and one of the triggers", key));
  }
}

void init(const InitOptions& options) {
  namespace fs = std::filesystem;
  if (!options.output.empty() && fs::exists(options.output)) {
    throw UsageError(options.output + " exists already; remove it, or choose another --output");
  }
  if (!options.encoding.empty() && !Recoder::knows(options.encoding))
    throw UsageError("--encoding is not known; `iconv -l` lists all");
  std::vector<std::string> arguments = options.features;
  arguments.insert(arguments.begin(), options.triggers);
  const std::vector<SampleInput> inputs = group_sample_inputs(arguments, options.encoding);
  if (inputs.size() == 1)
    throw UsageError(
        "the files differ only in a date, so they are one source; add a file of rows to look up");
  const Servers servers(options.servers);
  const auto read = [&](const SampleInput& input) {
    return input.path.starts_with(topic_prefix) ? servers.read(input.path) : Sample::read(input);
  };
  const Sample triggers = read(inputs.front());
  std::vector<Sample> features(inputs.size() - 1);
  std::transform(inputs.begin() + 1, inputs.end(), features.begin(), read);
  check_hints(options.hints, triggers, features);
  const std::string folder =
      options.output.empty() ? "" : fs::absolute(options.output).parent_path().string();
  std::string text = write_first_pipeline(triggers, features, options.hints, folder) + servers.text();
  parse_pipeline(text, options.output.empty() ? "pipeline.toml" : options.output);
  if (options.output.empty()) return print_report(text.substr(0, text.size() - 1));
  std::ofstream file(options.output, std::ios::binary);
  if (!(file << text << std::flush)) throw Failure("cannot write " + options.output);
  log_info("wrote {0}; try it with `tidegate replay {0}`", options.output);
}

}  // namespace

void add_init(CLI::App& app) {
  const auto options = std::make_shared<InitOptions>();
  CLI::App* command = app.add_subcommand("init", "Write a first pipeline from sample files or topics");
  command->add_option("TRIGGERS", options->triggers, "A file of the events to decide on, or kafka:TOPIC")
      ->required();
  command->add_option("FEATURES", options->features, "Files or topics of the rows to look up")->required();
  command->add_option("-o,--output", options->output, "Write the pipeline here, not to standard output")
      ->type_name("FILE");
  CLI::Option* brokers = command->add_option("--brokers", options->servers.brokers, "Where the topics are")
                             ->type_name("HOST:PORT");
  CLI::Option* registry =
      command->add_option("--registry", options->servers.registry, "Their schema registry")->type_name("URL");
  command
      ->add_option("--servers", options->servers.file,
                   "A file of [kafka] and [registry], for secured servers")
      ->type_name("FILE")
      ->excludes(brokers, registry);
  command->add_option("--time", options->hints.times, "The time field, in the files that have it")
      ->type_name("FIELD")
      ->allow_extra_args(false);
  command
      ->add_option("--time-format", options->hints.time_format,
                   "How times are written, as in '%d/%m/%Y %H:%M'")
      ->type_name("FORMAT");
  command->add_option("--key", options->hints.keys, "The fields by which a trigger finds its row")
      ->type_name("FEATURE_FIELD[=TRIGGER_FIELD]")
      ->allow_extra_args(false);
  command->add_option("--encoding", options->encoding, "The encoding of the files that are not UTF-8")
      ->type_name("NAME");
  command->footer("Example:\n  tidegate init payments.csv merchants.jsonl.gz -o pipeline.toml");
  command->callback([options] { init(*options); });
}

}  // namespace tidegate::cli
