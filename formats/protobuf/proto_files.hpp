#pragma once

#include <google/protobuf/descriptor.h>

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include "formats/protobuf/protobuf_schema.hpp"

namespace tidegate::protobuf {

namespace pb = google::protobuf;

/// A `.proto` file and all that it imports, as descriptors.
class ProtoFiles {
 public:
  /// Each text is a `.proto` file, or its FileDescriptorProto in base64, as some clients register it. Throws
  /// BadSchema.
  ProtoFiles(std::string_view text, const FindImport& find_import);

  const pb::FileDescriptor& root() const { return *root_; }
  std::size_t text_bytes() const { return text_bytes_; }
  /// Throws BadSchema if the message holds, at any depth, a type that no file defines. Until then an import
  /// may be missing, since many only define options.
  void require_types(const pb::Descriptor& message);

 private:
  const pb::FileDescriptor* build(const std::string& name, pb::FileDescriptorProto file,
                                  const FindImport& find_import);
  pb::FileDescriptorProto parse(const std::string& name, std::string_view text);
  void import(const std::string& name, const FindImport& find_import);

  pb::DescriptorPool pool_;
  const pb::FileDescriptor* root_ = nullptr;
  std::size_t text_bytes_ = 0;
  std::set<std::string> imported_;
  std::string first_missing_;
  std::set<const pb::Descriptor*> checked_;
};

}  // namespace tidegate::protobuf
