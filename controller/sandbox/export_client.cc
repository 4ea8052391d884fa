#include "controller/sandbox/export_client.h"

#include "common/text.h"
#include "controller/async/offload.h"

namespace transom {
namespace {

constexpr absl::Duration kPatience = absl::Minutes(5);

Task<absl::StatusOr<std::string>> ReceiveContent(RunnerProcess* exporter, uint64_t size) {
  std::string content;
  content.reserve(size);
  while (content.size() < size) {
    CO_ASSIGN_OR_RETURN(const runner::Event event, co_await exporter->Receive(kPatience));
    if (event.has_failure()) co_return RunnerFailed(event.failure());
    if (event.content().empty() || event.content().size() > size - content.size()) {
      co_return RunnerFailed("a file of the wrong size");
    }
    content += event.content();
  }
  co_return content;
}

}  // namespace

Task<absl::Status> ReceiveExport(RunnerProcess* exporter, runner::ExportJob job, ExportSink sink) {
  uint64_t room = job.max_total_bytes();
  for (uint64_t entries = 0; entries <= job.max_entries(); ++entries) {
    CO_ASSIGN_OR_RETURN(const runner::Event event, co_await exporter->Receive(kPatience));
    if (event.has_export_done()) co_return absl::OkStatus();
    if (event.has_failure()) {
      const bool too_many = entries == job.max_entries();
      co_return Error(too_many ? ErrorCode::kChangeTooLarge : ErrorCode::kRunnerFailed,
                      OneLine(event.failure(), 500));
    }
    if (event.has_left_out()) {
      CO_RETURN_IF_ERROR(sink.on_left_out(event.left_out()));
      continue;
    }
    const uint64_t size = event.changed().size();
    if (!event.has_changed() || size > job.max_file_bytes() || size > room) break;
    room -= size;
    CO_ASSIGN_OR_RETURN(const std::string content, co_await ReceiveContent(exporter, size));
    const auto keep = [&] { return sink.on_changed(event.changed(), content); };
    CO_RETURN_IF_ERROR(co_await Offload(keep));
  }
  co_return RunnerFailed("the exporter broke its limits");
}

}  // namespace transom
