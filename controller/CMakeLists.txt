foreach(folder async commands policy schema gateway gate agent extract limits toolchains sandbox
               workspace review store audit receipt access egress doctor broker daemon demo mcp
               cli)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(http)
add_subdirectory(page)
add_subdirectory(rpc)
