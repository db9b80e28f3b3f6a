#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A transcript is a list of steps. Each is comments and commands, a line `----`, the output that is expected
// of the commands, and a blank line. README.md lists the commands.
namespace tidegate::testing {

struct TranscriptStep {
  int line = 0;          ///< Where `commands` starts in the file.
  std::string commands;  ///< All that comes before `----`, with its comments and blank lines.
  std::string expected;
};

/// Throws a UsageError that names the line if the text does not end with a whole step.
std::vector<TranscriptStep> read_transcript(const std::string& file, std::string_view text);
std::string write_transcript(const std::vector<TranscriptStep>& steps);

struct Variant;

/// Runs the steps on a new node, and returns the output of each. A step that needs an admin request has none
/// in a variant that answers no requests. Throws a UsageError that gives the place of a bad command.
std::vector<std::optional<std::string>> run_transcript(const std::string& file,
                                                       const std::vector<TranscriptStep>& steps,
                                                       const Variant& variant);

}  // namespace tidegate::testing
