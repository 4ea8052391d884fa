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

// A trip to the pool costs more than a small file, so they go together.
class ChangeBatch {
 public:
  explicit ChangeBatch(const ExportSink* sink) : sink_(sink) {}

  void Add(const runner::ChangedPath& changed, std::string content) {
    bytes_ += sizeof files_[0] + changed.ByteSizeLong() + content.size();
    files_.emplace_back(changed, std::move(content));
  }
  bool is_full() const { return bytes_ >= (size_t{1} << 20); }

  Task<absl::Status> Flush() {
    const auto keep = [this]() -> absl::Status {
      bytes_ = 0;
      for (const auto& [changed, content] : std::exchange(files_, {})) {
        RETURN_IF_ERROR(sink_->on_changed(changed, content));
      }
      return absl::OkStatus();
    };
    co_return co_await Offload(keep);
  }

 private:
  const ExportSink* sink_;
  std::vector<std::pair<runner::ChangedPath, std::string>> files_;
  size_t bytes_ = 0;
};

}  // namespace

Task<absl::Status> ReceiveExport(RunnerProcess* exporter, runner::ExportJob job, ExportSink sink) {
  ChangeBatch batch(&sink);
  uint64_t room = job.max_total_bytes();
  for (uint64_t entries = 0; entries <= job.max_entries(); ++entries) {
    CO_ASSIGN_OR_RETURN(const runner::Event event, co_await exporter->Receive(kPatience));
    if (event.has_export_done()) co_return co_await batch.Flush();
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
    CO_ASSIGN_OR_RETURN(std::string content, co_await ReceiveContent(exporter, size));
    batch.Add(event.changed(), std::move(content));
    if (batch.is_full()) CO_RETURN_IF_ERROR(co_await batch.Flush());
  }
  co_return RunnerFailed("the exporter broke its limits");
}

}  // namespace transom
