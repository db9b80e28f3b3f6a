#pragma once

#include <google/protobuf/descriptor.h>

#include "plan/column_type.hpp"

namespace tidegate::protobuf {

/// The type of the JSON that `append_message` gives for such a message.
ColumnType type_of_message(const google::protobuf::Descriptor& message);

}  // namespace tidegate::protobuf
