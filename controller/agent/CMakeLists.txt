transom_library(agent
  SOURCES agent.cc history.cc system_prompt.cc
  PUBLIC transom_gateway)
