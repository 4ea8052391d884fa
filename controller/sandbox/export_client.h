#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/status.h"
#include "controller/async/task.h"
#include "controller/sandbox/runner_process.h"
#include "transom/runner/link.pb.h"

namespace transom {

// Takes an exporter's findings. Their number and size are within the job's limits; their paths and
// modes are unchecked.
struct ExportSink {
  std::function<absl::Status(const runner::ChangedPath&, const std::string& content)> on_changed;
  std::function<absl::Status(const runner::LeftOutPath&)> on_left_out;
};

// Reads from an exporter that was started with `job`, until it is done.
Task<absl::Status> ReceiveExport(RunnerProcess* exporter, runner::ExportJob job, ExportSink sink);

}  // namespace transom
