#pragma once

#include "base/pack.hpp"
#include "messages/rows.hpp"

// A row as the state stores it; docs/state-format.md gives the layout.
namespace tidegate {

void pack_row(Packer out, const RowView& row);
/// The same bytes, faster.
void pack_row(Bytes& out, const RowView& row);
/// The row's texts point into the input.
RowView unpack_row(Unpacker& in);

}  // namespace tidegate
