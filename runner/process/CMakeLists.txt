transom_library(process
  SOURCES call_channel.cc call_clock.cc command.cc command_setup.cc descriptors.cc
          inherited_state.cc outbox.cc served_call.cc supervisor.cc worker.cc
  PUBLIC transom_common transom_link_proto transom_watchdog
  PRIVATE transom_rename transom_probe transom_tools transom_transfer)
