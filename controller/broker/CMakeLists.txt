transom_library(broker
  SOURCES
    active_run.cc
    agent_run.cc
    audited_model.cc
    broker.cc
    bundle_export.cc
    call_tracker.cc
    call_trial.cc
    check_list.cc
    check_sandbox.cc
    checkpoints.cc
    checks.cc
    copy_mode.cc
    doctor_run.cc
    exec_run.cc
    explanation.cc
    explanation_json.cc
    extraction.cc
    flagged_run.cc
    gated_calls.cc
    harness_door.cc
    harness_gate.cc
    key_guard.cc
    live_change.cc
    origin_place.cc
    outcome.cc
    passing_folder.cc
    record_fields.cc
    retention.cc
    retry_message.cc
    run_copy.cc
    run_ending.cc
    run_files.cc
    run_origin.cc
    run_record.cc
    sandbox_run.cc
    sandbox_terms.cc
    saved_files.cc
    store_ledger.cc
    tool_files.cc
    tool_runner.cc
    warm_up.cc
    written_folders.cc
  PUBLIC transom_agent transom_audit transom_doctor transom_extract
         transom_gate transom_gateway transom_policy transom_receipt transom_review
         transom_sandbox transom_store transom_workspace
  PRIVATE nlohmann_json::nlohmann_json)
