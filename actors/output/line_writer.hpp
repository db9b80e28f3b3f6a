#pragma once

#include <string_view>

namespace tidegate {

/// Where the sink puts one output's lines.
class LineWriter {
 public:
  virtual ~LineWriter() = default;
  /// Takes whole lines, and may block. Throws a Failure that names the output.
  virtual void write(std::string_view lines) = 0;
};

}  // namespace tidegate
