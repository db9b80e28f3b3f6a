#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.hpp"

// What a script says about the records of its sources.
namespace tidegate {

/// A simulated source.
struct Input {
  SourcePlan source;
  std::size_t partitions = 1;
};

/// What a statement applies to: a source, or one partition or slice of it.
struct Target {
  std::size_t input = 0;
  std::optional<std::size_t> partition;
  std::optional<std::string> slice;  ///< Key text.
};

/// A distribution of delays.
struct Delay {
  enum class Kind : std::uint8_t { uniform, exponential, lognormal };

  Kind kind = Kind::uniform;
  Duration first{0};   ///< The least, the mean or the median.
  Duration second{0};  ///< The greatest, or the 99th percentile.
};

/// How the values of one field are generated.
struct FieldGenerator {
  enum class Kind : std::uint8_t { pick, serial, key, integer, copy };

  std::string name;
  Kind kind = Kind::pick;
  std::vector<std::string> choices;  ///< JSON. A fixed value is the only choice.
  std::string text;                  ///< A prefix, or the field to copy.
  std::int64_t least = 1;
  std::int64_t greatest = 1;
  /// The cumulative weights of skewed keys; empty if all keys are equally likely.
  std::vector<double> cumulative;
};

/// A statement that generates records or watermarks.
struct GeneratorSpec {
  enum class Kind : std::uint8_t { record, raw, watermarks, traffic, echo, writer };

  Kind kind = Kind::record;
  Target target;
  ArrivalTime from;
  ArrivalTime to;
  std::vector<FieldGenerator> fields;
  std::string raw;
  Duration every = forever;  ///< The interval between watermarks, or a writer's commits.
  Duration lag{0};           ///< How far watermarks are behind the clock.
  double per_second = 0;
  bool poisson = false;
  Duration grid = std::chrono::milliseconds{1};  ///< Event times and delays are multiples of it.
  Delay delay;
  std::size_t echoed = 0;  ///< For `echo`: the input whose records are echoed.
  double share = 1;
  double deletes = 0;     ///< For a `debezium` source: the share of the changes to a row that delete it.
  std::size_t table = 0;  ///< For `writer`: the index in the first plan of the table that it commits to.
};

/// A statement that changes how the records of a period arrive.
struct InputFault {
  enum class Kind : std::uint8_t { stall, duplicate, reorder };
  enum class Only : std::uint8_t { all, records, watermarks };

  Kind kind = Kind::stall;
  Target target;
  ArrivalTime from;
  ArrivalTime to;
  double share = 1;
  Delay delay;
  std::string label;
  Only only = Only::all;  ///< What a stall holds back.
};

}  // namespace tidegate
