tidegate_wheel(PYARROW_FOLDER pyarrow 27.0.0
  SHA256
    0502f77ea3847a587be5733d53be2e6ddc5ebebea47e75bd0803b62fc2c0df94  # x86_64
    f31c4913cc787c483612727d6464d8925271902d5d54f508f05f04cb30d0b4a4  # aarch64
  FILES pyarrow/include pyarrow/libarrow.so.* pyarrow/libparquet.so.* pyarrow-*/licenses)
file(GLOB ARROW_LIBRARIES ${PYARROW_FOLDER}/pyarrow/lib*.so.*)
file(GLOB ARROW_LICENSES ${PYARROW_FOLDER}/pyarrow-*/licenses/*)
set(ARROW_INCLUDE_DIR ${PYARROW_FOLDER}/pyarrow/include)

# Where a program of this build finds the module that reads Parquet.
set(TIDEGATE_MODULE_DIR ${PROJECT_BINARY_DIR}/modules)
list(APPEND CMAKE_BUILD_RPATH ${TIDEGATE_MODULE_DIR})
