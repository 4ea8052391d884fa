foreach(folder confine tools process export)
  add_subdirectory(${folder})
endforeach()
