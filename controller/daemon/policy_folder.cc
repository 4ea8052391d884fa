#include "controller/daemon/policy_folder.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/text.h"
#include "controller/async/offload.h"
#include "controller/audit/policy_digest.h"
#include "controller/broker/broker.h"
#include "controller/gate/gate.h"
#include "controller/limits/sandbox_limits.h"
#include "controller/policy/policy_file.h"

namespace transom {
namespace {

constexpr char kDefaultPolicyName[] = "default";
constexpr std::string_view kPolicySuffix = ".toml";
constexpr size_t kMaxPolicyNameBytes = 64;

bool IsPlainPolicyName(std::string_view name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  return name.size() <= kMaxPolicyNameBytes && std::ranges::all_of(name, is_plain);
}

// Names that begin with a dot are left to editors, and to Kubernetes' mounted volumes.
absl::StatusOr<std::vector<std::string>> PolicyNamesIn(const std::string& folder) {
  const auto opened = OpenAt(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
  const auto files = opened.ok() ? ListFolder(opened->get()) : opened.status();
  if (!files.ok()) {
    return Error(ErrorCode::kBadPolicy,
                 Cat(MessageOf(files.status()), ". Give --policies a folder of NAME.toml files."));
  }
  std::vector<std::string> names;
  for (const std::string& file : *files) {
    if (file.starts_with('.') || !file.ends_with(kPolicySuffix)) continue;
    names.push_back(file.substr(0, file.size() - kPolicySuffix.size()));
    if (IsPlainPolicyName(names.back())) continue;
    return Error(
        ErrorCode::kBadPolicy,
        Cat(JoinPath(folder, OneLine(file)), ": a policy's name is up to ", kMaxPolicyNameBytes,
            " letters, digits, dots, dashes or underscores. Rename it."));
  }
  if (!names.empty()) return names;
  return Error(ErrorCode::kBadPolicy,
               Cat(folder, " holds no NAME.toml file. Write one with `transom policy init ",
                   JoinPath(folder, "default.toml"), "`."));
}

void AddOnce(const std::string& name, std::vector<std::string>& names) {
  if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
}

void NoteKeySources(const Policy& policy, OtherSecrets& secrets) {
  AddOnce(policy.model.key_file, secrets.key_files);
  AddOnce(policy.model.key_env, secrets.key_variables);
  for (const RegistryCredential& credential : policy.prepare.credentials) {
    AddOnce(credential.key_file, secrets.key_files);
    AddOnce(credential.key_env, secrets.key_variables);
  }
}

}  // namespace

PolicyFolder::PolicyFolder(DaemonSettings settings, Environment environment)
    : settings_(std::move(settings)), environment_(std::move(environment)) {
  loaded_.secrets.private_files = settings_.private_files;
}

absl::StatusOr<std::unique_ptr<PolicyFolder>> PolicyFolder::Open(DaemonSettings settings,
                                                                 Environment environment) {
  std::unique_ptr<PolicyFolder> folder(
      new PolicyFolder(std::move(settings), std::move(environment)));
  ASSIGN_OR_RETURN(Loaded loaded, folder->Load());
  folder->Adopt(std::move(loaded));
  return folder;
}

absl::Status PolicyFolder::Add(const std::string& name, Policy policy, Loaded& loaded) const {
  // A key that a flag replaces is still a key.
  NoteKeySources(policy, loaded.secrets);
  if (settings_.apply_flags) RETURN_IF_ERROR(settings_.apply_flags(policy));
  NoteKeySources(policy, loaded.secrets);
  RETURN_IF_ERROR(CheckPolicy(policy, environment_));
  PolicySummary summary{.name = name,
                        .sha256 = PolicyDigest(policy, std::nullopt),
                        .limits = WithMachineDefaults(policy.limits),
                        .budget = policy.budget};
  ASSIGN_OR_RETURN(const Gate gate, Gate::Create(policy, "/workspace"));
  for (const ToolDescription& tool : gate.tools()) summary.tools.push_back(tool.name);
  if (loaded.policies.emplace(name, Entry{std::move(policy), std::move(summary)}).second) {
    return absl::OkStatus();
  }
  return Error(ErrorCode::kBadPolicy, Cat("--policy and ", settings_.policy_folder,
                                          " each give a policy named default. Keep one."));
}

absl::StatusOr<PolicyFolder::Loaded> PolicyFolder::Load() const {
  Loaded loaded;
  const std::string& folder = settings_.policy_folder;
  if (folder.empty() || !settings_.policy_file.empty()) {
    ASSIGN_OR_RETURN(Policy policy, LoadPolicy(settings_.policy_file, environment_));
    RETURN_IF_ERROR(Add(kDefaultPolicyName, std::move(policy), loaded));
  }
  if (folder.empty()) return loaded;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, PolicyNamesIn(folder));
  for (const std::string& name : names) {
    const std::string file = JoinPath(folder, Cat(name, kPolicySuffix));
    ASSIGN_OR_RETURN(Policy policy, LoadPolicyFile(file, environment_));
    RETURN_IF_ERROR(Add(name, std::move(policy), loaded));
  }
  return loaded;
}

// A key stays hidden after its policy has gone: runs may still use it.
void PolicyFolder::Adopt(Loaded loaded) {
  loaded_.policies = std::move(loaded.policies);
  for (const std::string& file : loaded.secrets.key_files) AddOnce(file, loaded_.secrets.key_files);
  for (const std::string& variable : loaded.secrets.key_variables) {
    AddOnce(variable, loaded_.secrets.key_variables);
  }
}

Task<absl::Status> PolicyFolder::Reload() {
  const uint64_t number = ++reloads_begun_;
  const auto load = [this] { return Load(); };
  CO_ASSIGN_OR_RETURN(Loaded loaded, co_await Offload(load));
  // One that began later has read the files later.
  if (number < reload_adopted_) co_return absl::OkStatus();
  reload_adopted_ = number;
  Adopt(std::move(loaded));
  co_return absl::OkStatus();
}

absl::StatusOr<RunRequest> PolicyFolder::Choose(const Client& client,
                                                const PolicyChoice& choice) const {
  const std::string name = choice.name.empty() ? kDefaultPolicyName : choice.name;
  const auto found = loaded_.policies.find(name);
  if (found == loaded_.policies.end() || !client.MayUse(name)) {
    std::vector<std::string> usable;
    for (const PolicySummary& summary : List(client)) usable.push_back(summary.name);
    return Error(ErrorCode::kNotFound,
                 Cat("there is no policy '", OneLine(name, 80), "' for this client. ",
                     usable.empty() ? "Ask the daemon's operator for one."
                                    : Cat("Set policy.name to one of: ",
                                          OneLine(absl::StrJoin(usable, ", "), 1000), ".")));
  }
  RunRequest request;
  request.origin = Origin::kEmpty;
  request.client = client.name;
  request.policy_name = name;
  request.other_secrets = loaded_.secrets;
  ASSIGN_OR_RETURN(request.policy, Narrow(found->second.policy, choice.narrowing));
  return request;
}

std::vector<PolicySummary> PolicyFolder::List(const Client& client) const {
  std::vector<PolicySummary> summaries;
  for (const auto& [name, entry] : loaded_.policies) {
    if (client.MayUse(name)) summaries.push_back(entry.summary);
  }
  return summaries;
}

}  // namespace transom
