# Makes the library target `transom_<name>` from one .proto file.
function(transom_proto name stem)
  set(outputs "${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.cc" "${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.h")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}"
            "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}" "${stem}.proto"
    DEPENDS "${stem}.proto"
    VERBATIM)
  transom_library(${name} SOURCES ${outputs} PUBLIC protobuf::libprotobuf-lite)
  target_include_directories(transom_${name} SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_options(transom_${name} PRIVATE -w)
endfunction()

transom_proto(tools_proto transom/runner/tools)
transom_proto(link_proto transom/runner/link)
transom_proto(store_proto transom/store/store)
target_link_libraries(transom_link_proto PUBLIC transom_tools_proto)
