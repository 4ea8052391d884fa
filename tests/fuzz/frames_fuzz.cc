// All that a runner sends: its bytes go through a real link, to the code that takes a tool's
// result, a command's streams, an exporter's findings or a harness's overlapping calls. The first
// byte picks which.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "common/files.h"
#include "common/framing.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/async/together.h"
#include "controller/review/patch.h"
#include "controller/sandbox/export_client.h"
#include "controller/sandbox/sandbox.h"
#include "controller/workspace/change_builder.h"
#include "tests/fuzz/fuzz.h"

namespace transom::fuzz {
namespace {

constexpr uint64_t kMaxFileBytes = 200;

// A small workspace and its snapshot, in memory if possible, since every change set is synced.
struct Stage {
  Stage() : folder(access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp") {
    folder += "/transom-fuzz-XXXXXX";
    Require(mkdtemp(folder.data()) != nullptr, "there is a scratch folder");
    absl::Status status = MakeFolders(folder + "/tree/dir", 0700);
    status.Update(MakeFolders(folder + "/store", 0700));
    for (const char* name : {"a", "dir/b", ".env"}) {
      status.Update(WriteFileAt(AT_FDCWD, Cat(folder, "/tree/", name), "one\ntwo\n"));
    }
    status.Update(WriteFileAt(AT_FDCWD, folder + "/tree/big", std::string(2 * kMaxFileBytes, 'x')));
    Require(status.ok() && symlink("dir", (folder + "/tree/link").c_str()) == 0, "it has files");
    taken = TakeSnapshot(folder + "/store", {.workspace = folder + "/tree"}).value();
  }
  ~Stage() { RemoveTree(AT_FDCWD, folder).IgnoreError(); }

  std::string folder;
  TakenSnapshot taken;
};

class FuzzedStreams final : public CommandStreams {
 public:
  runner::Execute::Input input_kind() const override { return runner::Execute::PIPE; }
  void RequestInput(std::function<void(std::string)> deliver) override { deliver("input"); }
  Task<bool> Write(int stream, std::string bytes) override {
    Require(stream == 1 || stream == 2, "output goes to one of two streams");
    co_return bytes.size() % 2 == 0;
  }
  void Abandon() override {}
};

Task<absl::Status> CallTool(Sandbox* sandbox) {
  static const Gate kGate = Gate::Create({.limits = {.output = 1024}}, "/workspace").value();
  const ToolRequest request{.name = "list_files"};
  CO_ASSIGN_OR_RETURN(const auto result, co_await sandbox->Dispatch(kGate.Review(request).value()));
  const std::string text = kGate.CheckResult(result, Secret("sk-made-up-key")).text();
  Require(text.size() <= 1024 && IsValidUtf8(text), "a result is text within the limit");
  Require(text.find("sk-made-up-key") == std::string::npos, "a result holds no key");
  co_return absl::OkStatus();
}

Task<absl::Status> TakeExport(RunnerProcess* exporter) {
  static const Stage kStage;
  const std::string blob_folder = kStage.folder + "/blobs";
  Require(RemoveTree(AT_FDCWD, blob_folder).ok(), "the last input's files are gone");
  const Blobs blobs(blob_folder);
  ChangeBuilder builder(&kStage.taken.snapshot, kStage.taken.brief.facts, blobs, kMaxFileBytes);
  runner::ExportJob job;
  job.set_max_file_bytes(kMaxFileBytes);
  job.set_max_total_bytes(4 * kMaxFileBytes);
  job.set_max_entries(8);
  const ExportSink sink{.on_changed = std::bind_front(&ChangeBuilder::AddChanged, &builder),
                        .on_left_out = std::bind_front(&ChangeBuilder::AddLeftOut, &builder)};
  CO_RETURN_IF_ERROR(co_await ReceiveExport(exporter, job, sink));
  CO_ASSIGN_OR_RETURN(const store::ChangeSet change, builder.Finish());
  for (const store::FileChange& file : change.files()) {
    const std::string path = Cat("/", file.path(), "/");
    for (const char* part : {"//", "/./", "/../", "/.git/"}) {
      Require(path.find(part) == std::string::npos, "a path is plain, and stays out of git");
    }
    Require(path.find('\0') == std::string::npos, "a path is whole");
    Require(!path.starts_with("/.env/"), "what was hidden is not written");
    Require(RenderFilePatch(file, blobs, PatchStyle::kReadable).ok(), "a change can be shown");
  }
  Require(PatchDigest(change, blobs).ok(), "a change has a patch");
  co_return absl::OkStatus();
}

Task<absl::Status> CountBytes(uint64_t* count, std::string bytes) {
  *count += bytes.size();
  Require(*count <= kMaxFileBytes, "output stays within its bound");
  co_return absl::OkStatus();
}

Task<absl::StatusOr<std::string>> GiveOnce(std::shared_ptr<std::string> bytes) {
  co_return std::exchange(*bytes, "");
}

ByteSource SomeBytes() { return std::bind_front(GiveOnce, std::make_shared<std::string>("bytes")); }

template <typename Result>
Task<void> CheckText(Task<absl::StatusOr<Result>> call) {
  const absl::StatusOr<Result> result = co_await std::move(call);
  Require(IsValidUtf8(MessageOf(result.status())), "an error is text");
}

Task<void> UseProcess(Sandbox* sandbox, HarnessCommand command) {
  const auto state = co_await sandbox->StartProcess(std::move(command), std::nullopt, nullptr);
  if (!state.ok()) co_return;
  const std::stop_token never;
  co_await CheckText(sandbox->WriteProcess(state->id, "bytes", /*close=*/true, never));
  ProcessCursor cursor{.id = state->id, .wait = absl::InfiniteDuration()};
  for (bool has_ended = false; !has_ended;) {
    const auto reading = co_await sandbox->ReadProcess(cursor, never);
    Require(reading.ok(), "a process can be read to its end");
    has_ended = reading->state.end.has_value();
    cursor.output_offset = reading->output.next_offset;
    cursor.errors_offset = reading->errors.next_offset;
  }
}

Task<void> PauseAndResume(Sandbox* sandbox) {
  (co_await sandbox->Pause()).IgnoreError();
  sandbox->Resume();
}

// Calls 1 to 5, all at once.
Task<absl::Status> CallAsHarness(Sandbox* sandbox) {
  const HarnessCommand command{.argv = {"command"}};
  uint64_t output = 0;
  uint64_t file = 0;
  const HarnessStreams streams{.input = SomeBytes(),
                               .output = std::bind_front(CountBytes, &output),
                               .max_output_bytes = kMaxFileBytes};
  std::vector<Task<void>> calls;
  calls.push_back(CheckText(sandbox->Execute(command, streams, {})));
  calls.push_back(
      CheckText(sandbox->ReadFile({"a"}, kMaxFileBytes, std::bind_front(CountBytes, &file), {})));
  calls.push_back(CheckText(sandbox->WriteFile({"a"}, kMaxFileBytes, SomeBytes(), {})));
  calls.push_back(UseProcess(sandbox, command));
  calls.push_back(PauseAndResume(sandbox));
  co_await Together(std::move(calls));
  co_return co_await sandbox->AwaitLoss();
}

Task<absl::Status> Listen(uint8_t role, std::shared_ptr<RunnerProcess> process) {
  if (role % 4 == 2) co_return co_await TakeExport(process.get());
  LimitList limits;
  for (const char* name : {"memory", "cpus", "disk", "output"}) limits.Add()->set_name(name);
  Sandbox sandbox(process, &limits);
  if (role % 4 == 0) co_return co_await CallTool(&sandbox);
  if (role % 4 == 3) co_return co_await CallAsHarness(&sandbox);
  FuzzedStreams streams;
  const std::vector<std::string> argv = {"command"};
  co_return (co_await sandbox.Execute(argv, &streams)).status();
}

}  // namespace
}  // namespace transom::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace transom;  // NOLINT(google-build-using-namespace)
  if (size == 0 || size > kChunkBytes) return 0;
  SocketPair sockets = MakeSocketPair(SOCK_STREAM).value();
  fuzz::Require(WriteAll(sockets.far.get(), fuzz::AsText(data + 1, size - 1)).ok(), "it fits");
  shutdown(sockets.far.get(), SHUT_WR);

  asio::io_context io;
  // No process is behind the link, so a signal has nowhere to go.
  Launcher::Launched launched{std::move(sockets.near), UniqueFd(eventfd(1, EFD_CLOEXEC))};
  bool ended = false;
  asio::co_spawn(
      io, fuzz::Listen(data[0], RunnerProcess::Adopt(io.get_executor(), std::move(launched))),
      [&ended](const std::exception_ptr& error, const absl::Status&) { ended = !error; });
  io.run();
  fuzz::Require(ended, "the call ends, with no exception");
  return 0;
}
