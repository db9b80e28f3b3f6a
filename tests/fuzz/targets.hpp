#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/failure.hpp"

// A target gives any bytes to one parser. Whatever it throws is a finding, as is a sanitizer's report. None
// opens a connection, or leads a parser to a file outside its scratch folder.
namespace tidegate::fuzz {

struct Target {
  std::string name;  ///< Also of its folder in tests/fuzz/inputs.
  std::function<void(std::string_view)> run;
};

std::vector<Target> format_targets();
std::vector<Target> lake_targets();
std::vector<Target> text_targets();
std::vector<Target> packed_targets();
std::vector<Target> gate_targets();
std::vector<Target> node_targets();
std::vector<Target> life_targets();
std::vector<Target> land_targets();
std::vector<Target> disk_targets();
std::vector<Target> export_targets();
std::vector<Target> kafka_targets();
std::vector<Target> schema_targets();
std::vector<Target> expression_targets();
std::vector<Target> flat_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some :
       {format_targets(), text_targets(), packed_targets(), gate_targets(), node_targets(), export_targets(),
        kafka_targets(), schema_targets(), lake_targets(), expression_targets(), flat_targets(),
        life_targets(), land_targets(), disk_targets()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

inline void require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error("this does not hold: " + std::string(property));
}

/// Whether `parse` returns, rather than refuse its input in one of the two proper ways.
inline bool accepts(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const Failure& failure) {
    if (std::string_view(failure.what()).starts_with("internal error")) throw;
    return false;
  } catch (const UsageError&) {
    return false;
  }
}

/// `rewrite` reads bytes and writes them again. Input may be spelled in other ways, but its own output not.
inline void check_rewriting(std::string_view input,
                            const std::function<std::string(std::string_view)>& rewrite) {
  std::string once;
  if (accepts([&] { once = rewrite(input); })) require(rewrite(once) == once, "what is written reads back");
}

/// Takes what comes before the separator off `input`, and the separator too.
inline std::string_view take_part(std::string_view& input, char separator = '\n') {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(part.size() + (part.size() < input.size() ? 1 : 0));
  return part;
}

}  // namespace tidegate::fuzz
