#pragma once

#include <string>

#include "scenarios/script/scenario.hpp"
#include "scenarios/script/statement.hpp"

// Readers of the values that several kinds of statement share. Errors are thrown through `Statement::fail`.
namespace tidegate {

/// `@5s`, counted from the start of the clock, or `@` and a date.
EventTime read_event_time(const Statement& in, Token word, const Scenario& scenario);
/// Converts a word to JSON: JSON stays as it is, an `@` time becomes RFC 3339, and any other word becomes a
/// string.
std::string read_json(const Statement& in, Token word, const Scenario& scenario);
/// A word as it stands, or the characters of one in quotes.
std::string read_text(const Statement& in, Token word, const Scenario& scenario);
/// The path of a file that exists, which is named relative to the scenario. `what` is as for `take`.
std::string read_file_name(Statement& in, std::string_view what, const Scenario& scenario);
/// `SOURCE` or `SOURCE[PARTITION]`, and `slice NAME` if that follows.
Target read_target(Statement& in, const Scenario& scenario);
Delay read_delay(Statement& in);
/// `NAME=VALUE` or `NAME=GENERATOR(...)`, to the end of the statement.
std::vector<FieldGenerator> read_fields(Statement& in, const Scenario& scenario, bool may_copy);

}  // namespace tidegate
