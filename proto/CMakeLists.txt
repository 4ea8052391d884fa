# Makes the library target `transom_<name>` from one .proto file, in this folder unless one follows.
function(transom_proto name stem runtime)
  set(root "${CMAKE_CURRENT_SOURCE_DIR}")
  if(ARGC GREATER 3)
    set(root "${ARGV3}")
  endif()
  set(outputs "${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.cc" "${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.h")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc "--proto_path=${root}"
            "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}" "${stem}.proto"
    DEPENDS "${root}/${stem}.proto"
    VERBATIM)
  transom_library(${name} SOURCES ${outputs} PUBLIC ${runtime})
  target_include_directories(transom_${name} SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_options(transom_${name} PRIVATE -w)
endfunction()

transom_proto(tools_proto transom/runner/tools transom_base)
transom_proto(link_proto transom/runner/link transom_base)
transom_proto(store_proto transom/store/store transom_base)
transom_proto(apply_journal_proto transom/store/apply_journal transom_base)
target_link_libraries(transom_link_proto PUBLIC transom_tools_proto)
target_link_libraries(transom_apply_journal_proto PUBLIC transom_store_proto)

# The public API. Only `transom-rpc` links it, because reflection needs the whole protobuf runtime.
foreach(stem common extractions policies reviews runs sandboxes)
  transom_proto(v1_${stem} transom/v1/${stem} protobuf::libprotobuf)
  if(NOT stem STREQUAL "common")
    target_link_libraries(transom_v1_${stem} PUBLIC transom_v1_common)
  endif()
endforeach()

find_path(GRPC_PROTO_DIR grpc/reflection/v1/reflection.proto REQUIRED
          PATHS /usr/share/grpc-proto /usr/local/share/grpc-proto
          DOC "A copy of the grpc-proto repository, which Debian packages under that name")
transom_proto(grpc_health grpc/health/v1/health protobuf::libprotobuf "${GRPC_PROTO_DIR}")
transom_proto(grpc_reflection grpc/reflection/v1/reflection protobuf::libprotobuf "${GRPC_PROTO_DIR}")
