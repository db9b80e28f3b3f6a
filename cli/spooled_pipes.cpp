#include "cli/spooled_pipes.hpp"

#include <filesystem>
#include <fstream>
#include <iostream>

#include "connectors/file/path_patterns.hpp"
#include "plan/flat_plan.hpp"

namespace tidegate::cli {

SpooledPipes::SpooledPipes(Plan& plan, bool is_wanted) {
  if (!is_wanted || flat_outputs(plan).empty()) return;
  std::size_t count = 0;
  for (SourcePlan& source : plan.sources) {
    for (std::string& path : source.paths) {
      if (has_wildcards(path) || !reads_pipe({.paths = {path}})) continue;
      if (!folder_) folder_.emplace("input");
      const std::filesystem::path pipe = path == "-" ? "/dev/stdin" : unescape_pattern(path);
      // The name may tell the format.
      const std::string copy = fmt::format("{}/{}-{}", folder_->path(), count++, pipe.filename().string());
      std::ifstream file;
      if (path != "-") file.open(pipe, std::ios::binary);
      // Standard input may be a socket, which cannot be opened by a name.
      std::istream& in = path == "-" ? std::cin : file;
      std::ofstream out(copy, std::ios::binary);
      if (in.peek() != std::ifstream::traits_type::eof()) out << in.rdbuf();
      if ((path != "-" && !file.is_open()) || !out.flush() || in.peek() != std::ifstream::traits_type::eof())
        throw Failure(
            fmt::format("cannot copy {} to {}; set TMPDIR to a folder with room", pipe.string(), copy));
      path = escape_pattern(copy);
    }
  }
}

}  // namespace tidegate::cli
