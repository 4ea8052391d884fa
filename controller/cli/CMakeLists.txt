transom_library(cli
  SOURCES
    audit_commands.cc
    bundle_commands.cc
    chosen_files.cc
    check_command.cc
    demo_command.cc
    diff_view.cc
    doctor_command.cc
    evidence_view.cc
    explain_command.cc
    extract_batch.cc
    extract_command.cc
    extract_inputs.cc
    extractor.cc
    front.cc
    lent_terminal.cc
    live_view.cc
    mcp_command.cc
    option_kit.cc
    options.cc
    own_store.cc
    policy_commands.cc
    policy_test_command.cc
    programs.cc
    quittable_io.cc
    receipt_view.cc
    release_commands.cc
    request_flags.cc
    resume_file.cc
    review_commands.cc
    review_options.cc
    run_commands.cc
    run_source.cc
    run_view.cc
    standard_streams.cc
    terminal.cc
    terminal_approver.cc
    token_commands.cc
    wrap.cc
  PUBLIC transom_broker
  PRIVATE transom_access transom_demo transom_mcp CLI11::CLI11)
set_source_files_properties(options.cc PROPERTIES
  COMPILE_DEFINITIONS "TRANSOM_VERSION=\"${PROJECT_VERSION}\"")

add_executable(transom main.cc)
target_link_libraries(transom PRIVATE transom_cli)
set_target_properties(transom PROPERTIES STARTS_OFTEN ON)
add_dependencies(transom transom-runner)
install(TARGETS transom)
