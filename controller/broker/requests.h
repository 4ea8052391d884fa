#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "controller/policy/policy.h"
#include "controller/workspace/layer_writer.h"
#include "transom/store/store.pb.h"

namespace transom {

class Approver;
struct Endpoint;
struct ToolRequest;

namespace doctor {
class ProbeRig;
}

// What a front shows while a run goes on. Text is not yet safe for a terminal.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  // From a pool thread, and before the sandbox starts. No other call is made meanwhile.
  virtual void OnCopyProgress(const CopyProgress& progress) = 0;

  virtual void OnStarted(const store::Run& run) = 0;
  virtual void OnNotice(std::string_view line) = 0;
  virtual void OnText(std::string_view piece) = 0;
  virtual void OnRequest(const ToolRequest& /*request*/) {}  // A model's call, before the gate.
  virtual void OnCall(const store::Call& call) = 0;
  virtual void OnResult(const store::Call& call, std::string_view text, bool is_error) = 0;
  // As each check starts, and again with its outcomes.
  virtual void OnCheckStarted(const store::Check& /*check*/) {}
  virtual void OnChecked(const store::Check& /*check*/) {}
};

class QuietObserver : public RunObserver {
 public:
  void OnCopyProgress(const CopyProgress& /*progress*/) override {}
  void OnStarted(const store::Run& /*run*/) override {}
  void OnNotice(std::string_view /*line*/) override {}
  void OnText(std::string_view /*piece*/) override {}
  void OnCall(const store::Call& /*call*/) override {}
  void OnResult(const store::Call& /*call*/, std::string_view /*text*/,
                bool /*is_error*/) override {}
};

// What a workspace starts as, unless the run has a parent.
enum class Origin {
  kFolder,  // `workspace` is a host folder.
  kEmpty,
  kArchive,      // `workspace` is a tar file that the caller keeps until the run has started.
  kImageFolder,  // `workspace` is a folder of the policy's sandbox.rootfs.
  kSnapshot,     // The files that `snapshot_of` began with.
};

// What a daemon holds for its other policies and for itself. No sandbox may see any of it.
struct OtherSecrets {
  std::vector<std::string> key_files;
  std::vector<std::string> key_variables;
  std::vector<std::string> private_files;
};

// What every kind of run shares.
struct RunRequest {
  Origin origin = Origin::kFolder;
  std::string workspace;             // As the user named it. Unused with a parent.
  std::optional<store::Run> parent;  // Start from this run's files.
  std::optional<store::Run> snapshot_of;
  std::string client;       // For the record. Empty for the store's own user.
  std::string policy_name;  // For the record.
  OtherSecrets other_secrets;
  // `workspace` and sandbox.rootfs are real paths that were checked, so a link in one is refused.
  bool checked_paths = false;
  Policy policy;
  std::string replaced_key_file;  // The policy's, if a flag names another. It still holds a key.
  std::optional<absl::Duration> timeout;  // Takes the place of budget.time.
  RunObserver* observer = nullptr;
  Approver* approver = nullptr;  // Null if there is nobody to ask.
  std::stop_token stop;          // Requested on the I/O thread. The diff so far is kept.
  const absl::Status* stop_reason = nullptr;  // Read when `stop` comes. Null is kCancelled.
  const Endpoint* endpoint = nullptr;  // Of policy.model, if the caller has resolved it already.
  doctor::ProbeRig* probe_rig = nullptr;
};

inline std::vector<std::string> KeyVariablesOf(const RunRequest& request) {
  std::vector<std::string> names = request.other_secrets.key_variables;
  names.push_back(request.policy.model.key_env);
  for (const RegistryCredential& credential : request.policy.prepare.credentials) {
    names.push_back(credential.key_env);
  }
  std::erase(names, "");
  return names;
}

inline std::vector<std::string> KeyFilesOf(const RunRequest& request) {
  std::vector<std::string> files = {request.policy.model.key_file, request.replaced_key_file};
  for (const RegistryCredential& credential : request.policy.prepare.credentials) {
    files.push_back(credential.key_file);
  }
  const std::vector<std::string>& others = request.other_secrets.key_files;
  files.insert(files.end(), others.begin(), others.end());
  return files;
}

}  // namespace transom
