#pragma once

#include <map>
#include <string>
#include <vector>

#include "plan/column_type.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Says what types the records of a source with a reader have.
class InputTypes {
 public:
  virtual ~InputTypes() = default;

  /// The type of one field. Unknown if no record has a value there.
  virtual ColumnType field(std::size_t source, const std::string& path) = 0;
  /// A record with all the fields.
  virtual ColumnType record(std::size_t source) = 0;
};

/// Works out the types of what a pipeline computes from those of its inputs, and asks for no more than that
/// takes. The plan and the inputs must outlive it.
class PipelineTypes {
 public:
  PipelineTypes(const Plan& plan, InputTypes& inputs) : plan_(plan), inputs_(inputs) {}

  /// A record of what the trigger's decisions show of their events.
  ColumnType event(std::size_t trigger);
  /// A record of the feature's values.
  ColumnType values(std::size_t feature);
  ColumnType derived(std::size_t trigger, std::size_t number);
  /// Of any name that the pipeline can use, computed or not.
  ColumnType field(std::size_t source, const std::string& name);
  /// A record of all its fields, computed or not.
  ColumnType record(std::size_t source);

 private:
  ColumnType own_field(std::size_t source, const std::string& path);
  ColumnType aggregate(std::size_t source, const Aggregate& aggregate);
  /// `path` is a value's name, and may lead into it.
  ColumnType value(std::size_t feature, const std::string& path);

  const Plan& plan_;
  InputTypes& inputs_;
  std::map<std::pair<std::size_t, std::size_t>, ColumnType> derived_;
};

/// The JSON that a need's `default` gives to one of its values. Empty for none.
std::string_view default_of(const NeedPlan& need, std::string_view value);

/// Widens a type so that it holds this valid JSON value.
void widen_to_hold(ColumnType& type, std::string_view json);

}  // namespace tidegate
