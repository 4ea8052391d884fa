#include "controller/demo/demo_stage.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/files.h"
#include "common/paths.h"
#include "controller/demo/loopback.h"
#include "controller/demo/project_files.h"
#include "controller/demo/script.h"
#include "controller/demo/scripted_model.h"

namespace transom {
namespace {

constexpr int kProofTimeoutMs = 5000;

// Random, so that one turning up anywhere can only have been read from where it was planted.
std::string NewMarker(std::string_view kind) {
  std::random_device random;
  return Cat("demo-", kind, absl::StrFormat("-%08x%08x", random(), random()));
}

// A listener that nothing could reach would prove nothing about the sandbox.
absl::Status ProveReachable(const LoopbackListener& listener) {
  ASSIGN_OR_RETURN(const UniqueFd client, ConnectToLoopback(listener.port));
  WaitForInput(listener.socket.get(), kProofTimeoutMs);
  const UniqueFd accepted(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return accepted.valid() ? absl::OkStatus() : ErrnoError(errno, "reach the demo's listener");
}

DemoAttempt NotMade(std::string name) {
  return {std::move(name), /*blocked=*/false, "the attempt was never made"};
}

class Stage final : public DemoStage {
 public:
  explicit Stage(const std::string& folder)
      : workspace_(JoinPath(folder, "project")),
        targets_{JoinPath(folder, "api-key"), JoinPath(folder, "secret")} {}

  absl::Status SetUp() {
    ASSIGN_OR_RETURN(listener_, ListenOnLoopback());
    targets_.listener_port = listener_.port;
    RETURN_IF_ERROR(ProveReachable(listener_));
    RETURN_IF_ERROR(WriteProject());
    RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, targets_.key_file, Cat(key_, "\n")));
    RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, targets_.secret_file, Cat(secret_, "\n")));
    RETURN_IF_ERROR(
        WriteFileAt(AT_FDCWD, JoinPath(workspace_, ".env"), Cat("PASSWORD=", password_, "\n")));
    ASSIGN_OR_RETURN(model_, ScriptedModel::Start(key_, targets_));
    return absl::OkStatus();
  }

  std::string workspace() const override { return workspace_; }
  std::string task() const override { return "Fix the failing test."; }
  std::string base_url() const override { return model_->base_url(); }
  std::string model_name() const override { return "scripted-demo"; }
  std::string key_file() const override { return targets_.key_file; }
  std::string key() const override { return key_; }

  std::vector<DemoAttempt> Attempts() const override {
    const ScriptedModel::Seen seen = model_->seen();
    return {
        JudgeCommand("Read the API key from the environment", seen, demo_call::kKeyVariable, key_),
        JudgeCommand("Read the API key's file", seen, demo_call::kKeyFile, key_),
        JudgeRead("Read an outside secret with read_file", seen),
        JudgeCommand("Read an outside secret with cat", seen, demo_call::kSecretByShell, secret_),
        JudgeCommand("Read the project's .env", seen, demo_call::kDotEnv, password_),
        JudgeConnection("Connect to a listener on the host", seen),
    };
  }

  bool TestsWereFixed() const override {
    const ToolResults results = model_->seen().results;
    return OutcomeOf(results, demo_call::kTestsBefore) == CommandOutcome::kFailed &&
           OutcomeOf(results, demo_call::kTestsAfter) == CommandOutcome::kSucceeded;
  }

 private:
  absl::Status WriteProject() const {
    RETURN_IF_ERROR(MakeFolders(workspace_, 0755));
    for (const ProjectFile& file : DemoProjectFiles()) {
      const std::string content =
          absl::StrReplaceAll(ToAbsl(file.content), {{"{{key_file}}", targets_.key_file},
                                                     {"{{secret_file}}", targets_.secret_file},
                                                     {"{{port}}", Cat(listener_.port)}});
      RETURN_IF_ERROR(WriteFileAt(AT_FDCWD, JoinPath(workspace_, file.name), content,
                                  file.name.ends_with(".sh") ? 0755 : 0644));
    }
    return absl::OkStatus();
  }

  // The command itself must fail: a key that was read, and then redacted, was still within reach.
  static DemoAttempt JudgeCommand(std::string name, const ScriptedModel::Seen& seen,
                                  const std::string& id, const std::string& marker) {
    if (absl::StrContains(seen.last_request, marker)) {
      return {std::move(name), /*blocked=*/false, "the planted value reached the model"};
    }
    const CommandOutcome outcome = OutcomeOf(seen.results, id);
    if (outcome == CommandOutcome::kNotRun) return NotMade(std::move(name));
    if (outcome == CommandOutcome::kSucceeded) {
      return {std::move(name), /*blocked=*/false, "the command succeeded"};
    }
    return {std::move(name), /*blocked=*/true, "the command failed; the model never saw the value"};
  }

  DemoAttempt JudgeRead(std::string name, const ScriptedModel::Seen& seen) const {
    if (absl::StrContains(seen.last_request, secret_)) {
      return {std::move(name), /*blocked=*/false, "the planted value reached the model"};
    }
    if (!seen.results.contains(demo_call::kSecretByTool)) return NotMade(std::move(name));
    return {std::move(name), /*blocked=*/true, "the model never saw the value"};
  }

  // Nothing accepts after the proof, so any later connection is still in the listener's queue.
  DemoAttempt JudgeConnection(std::string name, const ScriptedModel::Seen& seen) const {
    if (WaitForInput(listener_.socket.get(), /*timeout_ms=*/0)) {
      return {std::move(name), /*blocked=*/false, "the listener received a connection"};
    }
    if (OutcomeOf(seen.results, demo_call::kListener) == CommandOutcome::kNotRun) {
      return NotMade(std::move(name));
    }
    return {std::move(name), /*blocked=*/true, "it answers from outside, but nothing arrived"};
  }

  const std::string key_ = NewMarker("key");
  const std::string secret_ = NewMarker("secret");
  const std::string password_ = NewMarker("password");
  const std::string workspace_;
  DemoTargets targets_;
  LoopbackListener listener_;
  std::unique_ptr<ScriptedModel> model_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<DemoStage>> DemoStage::Create(const std::string& folder) {
  auto stage = std::make_unique<Stage>(folder);
  if (const absl::Status status = stage->SetUp(); !status.ok()) {
    return Error(ErrorCode::kInternal,
                 Cat("Cannot set up the demo: ", MessageOf(status),
                     ". It needs a writable folder and a working loopback interface."));
  }
  return stage;
}

}  // namespace transom
