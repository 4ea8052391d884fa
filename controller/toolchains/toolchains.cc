#include "controller/toolchains/toolchains.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/paths.h"
#include "controller/toolchains/layouts.h"
#include "controller/toolchains/outward_links.h"
#include "controller/toolchains/settings.h"

namespace transom {
namespace {

using PartKind = ToolchainRule::Kind;

constexpr size_t kMaxProgramsInFolder = 20'000;
constexpr size_t kMaxSingleFiles = 100;  // Each is a mount.
constexpr int kGitCacheDepth = 3;        // checkouts/NAME/COMMIT
constexpr char kOnPath[] = "on PATH";

bool IsProgram(mode_t mode) { return S_ISREG(mode) && (mode & 0111) != 0; }

// The program that a script's "#!" line names, or "".
std::string InterpreterOf(const std::string& program) {
  const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 256> buffer{};  // As much as the kernel reads.
  const ssize_t size = file.valid() ? read(file.get(), buffer.data(), buffer.size()) : 0;
  std::string_view line(buffer.data(), std::max<ssize_t>(size, 0));
  if (!line.starts_with("#!")) return "";
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t", 2)));
  return std::string(line.substr(0, line.find_first_of(" \t\r\n")));
}

// WSL appends Windows' PATH: dozens of folders on a slow file system, whose programs cannot run.
bool IsWindowsFolder(std::string_view folder, const Environment& environment) {
  return environment.contains("WSL_DISTRO_NAME") && folder.starts_with("/mnt/") &&
         folder.find('/', 5) == 6;
}

class ToolchainFinder {
 public:
  explicit ToolchainFinder(const ToolchainQuery& query)
      : query_(query),
        places_(*query.places),
        resolver_(query.workspace),
        environment_(WithGoSettings(WithBaseFolders(*query.environment), resolver_)) {}

  Toolchains Run() && {
    for (const ToolchainRule& rule : ToolchainRules()) Apply(rule);
    AddPythonUserPackages();
    const std::string path = Cat(Lookup(environment_, "PATH"), ":", query_.default_path);
    for (const absl::string_view folder : absl::StrSplit(path, ':', absl::SkipEmpty())) {
      if (IsWindowsFolder(FromAbsl(folder), environment_)) continue;
      found_.search_paths["PATH"].push_back(InsideName(std::string(folder)));
      AddPathFolder(std::string(folder));
    }
    for (const char* variable : {"CC", "CXX", "AR", "LD"}) {
      // Such as "ccache /opt/llvm/bin/clang -m64".
      const std::string command = Lookup(environment_, variable);
      for (const absl::string_view word : absl::StrSplit(command, ' ', absl::SkipEmpty())) {
        if (word[0] == '/') AddProgram(std::string(word));
      }
    }
    // Installing Python or Node as root puts their settings here.
    for (const char* folder : {"/usr", "/usr/etc", "/usr/local", "/usr/local/etc"}) {
      FindCredentials(folder, 0, found_.covers);
    }
    AddSettings();
    DropNestedParts();
    return std::move(found_);
  }

 private:
  // A path of the host, as a command must spell it.
  std::string InsideName(const std::string& path) {
    const auto resolved = resolver_.Resolve(path);
    if (!resolved || !resolved->in_workspace) return path;
    const auto inner = RelativeTo(resolved->real, query_.workspace);
    return inner ? JoinPath(query_.copy, *inner) : path;
  }

  bool IsInSystem(const std::string& path) const {
    return std::ranges::any_of(query_.shown_already,
                               [&](const std::string& folder) { return IsWithin(path, folder); });
  }

  // The innermost part that holds `path`, other than a part at `path` itself if `strictly`.
  const ToolchainPart* PartHolding(const std::string& path, bool strictly = false) const {
    const ToolchainPart* holder = nullptr;
    for (const ToolchainPart& part : found_.parts) {
      if (!IsWithin(path, part.path) || (strictly && path == part.path)) continue;
      if (holder == nullptr || part.path.size() > holder->path.size()) holder = &part;
    }
    return holder;
  }

  bool IsInPart(const std::string& path) const {
    const ToolchainPart* holder = PartHolding(path);
    return holder != nullptr && holder->kind != PartKind::kEmpty;
  }

  void KeepLinks(const ResolvedPath& path) {
    found_.links.insert(found_.links.end(), path.links.begin(), path.links.end());
  }

  // Returns whether `path` now shows.
  bool AddPart(const std::string& path, std::string_view purpose, PartKind kind = PartKind::kRoot) {
    const ToolchainPart* holder = PartHolding(path);
    if (holder != nullptr && holder->path == path) return true;
    if (places_.IsCatchAll(path) || places_.ShownBy(path)) return false;
    if (kind == PartKind::kGitCache) {
      FindCredentials(path, kGitCacheDepth, found_.covers);
      if (IsInPart(path)) return true;
    } else if (kind == PartKind::kRoot) {
      FindCredentials(path, kToolchainDepth, found_.covers);
    } else if (kind == PartKind::kPackageCache || kind == PartKind::kBuildCache) {
      FindCredentials(path, 0, found_.covers);
    }
    found_.parts.push_back({path, std::string(purpose), kind});
    if (kind == PartKind::kRoot) AddBaseInterpreter(path);
    return true;
  }

  // For a folder that no rule names. One that holds the workspace is a project's parent.
  bool AddGuessedPart(const std::string& path, std::string_view purpose) {
    return IsInPart(path) || (!IsWithin(query_.workspace, path) && AddPart(path, purpose));
  }

  void AddFile(const std::string& path) {
    if (IsInSystem(path) || IsInPart(path) || single_files_ == kMaxSingleFiles) return;
    if (!HasHiddenName(path, false) && AddPart(path, kOnPath)) ++single_files_;
  }

  void Apply(const ToolchainRule& rule) {
    const std::string variable(rule.variable);
    std::string path = ExpandPlace(Cat("$", variable), environment_);
    if (path.empty()) path = ExpandPlace(rule.place, environment_);
    if (!variable.empty()) environment_[variable] = path;
    const auto folder = rule.kind == PartKind::kBase ? std::nullopt : resolver_.Resolve(path);
    if (!folder) return;
    if (rule.kind == PartKind::kCovered) {
      if (IsInPart(folder->real)) found_.covers[folder->real] = std::nullopt;
      return;
    }
    if (!folder->in_workspace) {
      if (!S_ISDIR(folder->mode) || IsProjectByMistake(rule, folder->real)) return;
      if (!AddPart(folder->real, rule.purpose, rule.kind)) return;
      KeepLinks(*folder);
    }
    if (!variable.empty()) found_.variables[variable] = InsideName(path);
    if (!rule.home_link.empty()) AddHomeLink(rule.home_link, InsideName(path));
  }

  // As after `python -m venv .`. Version managers are checkouts too, but have a usual place.
  static bool IsProjectByMistake(const ToolchainRule& rule, const std::string& folder) {
    return rule.variable == "VIRTUAL_ENV" && IsProject(folder);
  }

  void AddHomeLink(std::string_view name, std::string destination) {
    found_.links.push_back({JoinPath(query_.inside_home, name), std::move(destination)});
  }

  // Scripts from `pip install --user` import from ~/.local/lib/pythonX.Y.
  void AddPythonUserPackages() {
    const std::string lib = ExpandPlace("$HOME/.local/lib", environment_);
    for (const FolderEntry& entry : FirstEntries(lib, kMaxProgramsInFolder)) {
      if (!entry.name.starts_with("python")) continue;
      const auto folder = resolver_.Resolve(JoinPath(lib, entry.name));
      if (folder && S_ISDIR(folder->mode) && AddPart(folder->real, "Python user packages")) {
        AddHomeLink(JoinPath(".local/lib", entry.name), folder->real);
      }
    }
  }

  // A virtual environment takes its standard library from the Python that made it.
  void AddBaseInterpreter(const std::string& root) {
    const auto config = resolver_.Resolve(JoinPath(root, "pyvenv.cfg"));
    if (!config || !S_ISREG(config->mode)) return;
    AddProgram(JoinPath(root, "bin/python"));
    const std::string text = ReadFileAt(AT_FDCWD, config->real, 1 << 16).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const std::pair<std::string, std::string> setting =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      if (absl::StripAsciiWhitespace(setting.first) != "home") continue;
      AddProgram(JoinPath(FromAbsl(absl::StripAsciiWhitespace(setting.second)), "python3"));
    }
  }

  // Adds the toolchain that a folder of programs belongs to. Returns whether there is one.
  bool AddOwnerOf(const std::string& folder) {
    if (IsInPart(folder)) return true;
    const auto [known, is_new] = owners_.try_emplace(folder, false);
    if (!is_new) return known->second;
    if (const auto installation = InstallationOf(folder)) {
      return known->second = AddGuessedPart(installation->root, installation->purpose);
    }
    const std::string prefix(ParentOf(folder));
    if ((NameOf(folder) != "bin" && NameOf(folder) != "sbin") || places_.IsCatchAll(prefix) ||
        IsInProject(prefix, places_) || HoldsCheckout(folder)) {
      return false;
    }
    if (IsInSystem(prefix)) return known->second = AddGuessedPart(prefix, kOnPath);
    for (const FolderEntry& entry : FirstEntries(prefix, kMaxProgramsInFolder)) {
      if (!IsPartOfPrefix(entry.name)) continue;
      const auto part = resolver_.Resolve(JoinPath(prefix, entry.name));
      const bool is_inside = part && S_ISDIR(part->mode) && IsWithin(part->real, prefix);
      if (is_inside && !IsProject(part->real) && AddGuessedPart(part->real, kOnPath)) {
        KeepLinks(*part);
      }
    }
    FindCredentials(prefix, 0, found_.covers);
    return known->second = AddGuessedPart(folder, kOnPath);
  }

  // Follows a program through its links and its "#!" line.
  void AddProgram(const std::string& path) {
    if (!programs_.insert(path).second) return;
    const auto program = resolver_.Resolve(path);
    if (!program || !IsProgram(program->mode)) return;
    KeepLinks(*program);
    // A virtual environment's Python is a link, and needs the folder around the link.
    for (const HostLink& link : program->links) {
      const std::string folder(ParentOf(link.path));
      if (link.rest.empty() && !IsInSystem(folder)) AddOwnerOf(folder);
    }
    const std::string folder(ParentOf(program->real));
    if (!IsInSystem(folder) && !AddOwnerOf(folder)) AddFile(program->real);
    if (!IsInSystem(folder) || IsWithin(folder, "/usr/local")) {
      AddProgram(InterpreterOf(program->real));
    }
  }

  void AddPathFolder(const std::string& path) {
    const auto folder = resolver_.Resolve(path);
    if (!folder || !S_ISDIR(folder->mode)) return;
    const std::string& real = folder->real;
    const ToolchainPart* holder = PartHolding(real);
    const bool is_in_store = holder != nullptr && holder->kind == PartKind::kStore;
    if (!is_in_store && (places_.IsCatchAll(real) || places_.ShownBy(real))) return;
    KeepLinks(*folder);
    if (is_in_store || !path_folders_.insert(real).second) return;
    // Of a project that is itself on PATH, or a folder of them, only the programs show.
    if (!AddOwnerOf(real) && !IsInSystem(real) && !IsProject(real) && !HoldsCheckout(real)) {
      AddGuessedPart(real, kOnPath);
    }
    if (IsInSystem(real) && !IsWithin(real, "/usr/local")) {
      for (const std::string& link : OutwardLinks(real, query_.shown_already)) {
        AddProgram(link);
      }
      return;
    }
    // Large toolchains have hundreds of scripts, all for their own interpreter.
    const bool is_whole = IsInPart(std::string(ParentOf(real)));
    for (const FolderEntry& entry : FirstEntries(real, kMaxProgramsInFolder)) {
      if (entry.type == DT_LNK || (entry.type == DT_REG && !is_whole)) {
        AddProgram(JoinPath(real, entry.name));
      }
    }
  }

  void AddSettings() {
    for (const auto& [name, value] : environment_) {
      if (IsToolchainSetting(name) && !value.empty()) found_.variables[name] = value;
    }
    for (const std::string_view name : SearchPathVariables()) {
      const std::string list = Lookup(environment_, std::string(name));
      for (const absl::string_view folder : absl::StrSplit(list, ':', absl::SkipEmpty())) {
        found_.search_paths[std::string(name)].push_back(InsideName(std::string(folder)));
      }
    }
    // A cache is another file system than the copy, so uv could not link to it and would warn.
    if (found_.variables.contains("UV_CACHE_DIR")) found_.variables["UV_LINK_MODE"] = "copy";
    // Maven takes a cached file only from the mirror that it came from, and the settings that name
    // mirrors are left out. With no record of where a file came from, it takes any.
    if (EntryExists(ExpandPlace("$HOME/.m2/repository", environment_))) {
      found_.variables["MAVEN_OPTS"] = "-Daether.enhancedLocalRepository.trackingFilename=_sandbox";
    }
    Environment inside = {{"HOME", query_.inside_home}};
    const auto cargo_home = resolver_.Resolve(Lookup(found_.variables, "CARGO_HOME"));
    if (cargo_home) inside["CARGO_HOME"] = cargo_home->real;
    found_.files = CleanSettingFiles(environment_, inside, resolver_);
  }

  void DropNestedParts() {
    std::vector<ToolchainPart> kept;
    for (const ToolchainPart& part : found_.parts) {
      const ToolchainPart* holder = PartHolding(part.path, true);
      const bool shows =
          holder != nullptr ? holder->kind != PartKind::kEmpty : IsInSystem(part.path);
      if (part.kind != PartKind::kRoot || !shows) kept.push_back(part);
    }
    found_.parts = std::move(kept);
  }

  const ToolchainQuery& query_;
  const PrivatePlaces& places_;
  PathResolver resolver_;
  Environment environment_;
  Toolchains found_;
  std::map<std::string, bool> owners_;
  std::set<std::string> path_folders_;
  std::set<std::string> programs_;
  size_t single_files_ = 0;
};

}  // namespace

Toolchains FindToolchains(const ToolchainQuery& query) { return ToolchainFinder(query).Run(); }

}  // namespace transom
