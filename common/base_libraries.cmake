# The target `transom_base`: abseil, protobuf's lite runtime, RE2 and Boost.URL.
#
# These are some thirty shared libraries, which take longer to load than a sandbox takes to build.
# So a program with the property STARTS_OFTEN gets their archives, where the system has them. One
# that loads gRPC must share them with it.

option(TRANSOM_STATIC_BASE "Link abseil, protobuf, RE2 and Boost.URL statically where that helps" ON)

set(shared absl::flat_hash_map absl::status absl::statusor absl::str_format absl::strings
           absl::synchronization absl::time protobuf::libprotobuf-lite PkgConfig::re2 Boost::url)
add_library(transom_base INTERFACE)

set(archives "")
foreach(name absl_base protobuf-lite re2 boost_url)
  find_library(TRANSOM_ARCHIVE_${name} lib${name}.a)
  list(APPEND archives "${TRANSOM_ARCHIVE_${name}}")
endforeach()
# Later protobufs need more archives than these.
if(NOT TRANSOM_STATIC_BASE OR archives MATCHES NOTFOUND OR Protobuf_VERSION VERSION_GREATER 3.22)
  target_link_libraries(transom_base INTERFACE ${shared})
  return()
endif()

set(TRANSOM_LINKS_ARCHIVES ON)
get_filename_component(folder "${TRANSOM_ARCHIVE_absl_base}" DIRECTORY)
file(GLOB abseil "${folder}/libabsl_*.a")
string(JOIN "," group -Wl --start-group ${archives} ${abseil} --end-group)
set(starts_often "$<BOOL:$<TARGET_PROPERTY:STARTS_OFTEN>>")
target_link_libraries(transom_base INTERFACE "$<${starts_often}:${group}>"
                                             "$<$<NOT:${starts_often}>:${shared}>")
