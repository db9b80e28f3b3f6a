tidegate_library(formats tidegate_storage ${PROTOBUF_LIBRARY} ${SNAPPY_LIBRARY} ${ZSTD_LIBRARY} ZLIB::ZLIB)
tidegate_optimise(tidegate_formats)
# Only for the structures of Arrow's C data interface.
target_include_directories(tidegate_formats SYSTEM PRIVATE ${ARROW_INCLUDE_DIR})
