transom_library(http
  SOURCES
    http_server.cc
    web_routes.cc
  PUBLIC transom_async)
