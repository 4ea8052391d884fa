foreach(folder async policy schema gateway gate agent sandbox workspace review store broker demo cli)
  add_subdirectory(${folder})
endforeach()
