#include "controller/doctor/probe_rig.h"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/files.h"
#include "common/image_mount.h"
#include "common/paths.h"
#include "common/probe_link.h"
#include "controller/doctor/probes.h"
#include "controller/sandbox/mount_list.h"

namespace transom::doctor {
namespace {

// This program's, which are the probe program's too.
struct HostLibraries {
  std::string loader;
  std::vector<std::string> folders;
};

int NoteLibrary(dl_phdr_info* library, size_t /*size*/, void* found) {
  auto& libraries = *static_cast<HostLibraries*>(found);
  if (library->dlpi_name[0] != '/') return 0;
  if (library->dlpi_addr == getauxval(AT_BASE)) {
    libraries.loader = RealPath(library->dlpi_name).value_or("");
    return 0;
  }
  const auto folder = RealPath(std::string(ParentOf(library->dlpi_name)));
  if (folder.ok() && std::ranges::count(libraries.folders, *folder) == 0) {
    libraries.folders.push_back(*folder);
  }
  return 0;
}

std::vector<std::string> MountHostLibraries(runner::Plan& plan) {
  constexpr char kLoaderPlace[] = "/transom-doctor/loader";
  // An image's own code must not answer for the probe.
  AddMount(plan, runner::Mount::FILE, "/etc/ld.so.preload").set_in_image(true);
  HostLibraries libraries;
  dl_iterate_phdr(NoteLibrary, &libraries);
  if (libraries.loader.empty()) return {};
  AddMount(plan, runner::Mount::BIND, kLoaderPlace, libraries.loader);
  std::vector<std::string> places;
  for (const std::string& folder : libraries.folders) {
    places.push_back(Cat("/transom-doctor/lib-", places.size()));
    AddMount(plan, runner::Mount::BIND, places.back(), folder);
  }
  return {kLoaderPlace, "--inhibit-cache", "--library-path", absl::StrJoin(places, ":")};
}

}  // namespace

ProbeRig::ProbeRig(const Stage* stage, const Break& broken, std::vector<std::string> key_files)
    : stage_(stage), broken_(broken), private_paths_(std::move(key_files)) {
  private_paths_.push_back(stage->state_folder());
}

void ProbeRig::Fit(runner::Plan& plan) {
  AddMount(plan, runner::Mount::BIND, kProbeProgram, stage_->runner_program());
  AddMount(plan, runner::Mount::BIND, kWitnessPlace, stage_->witness_socket());
  AddMount(plan, runner::Mount::BIND, kSystemPlace, stage_->system_folder());
  if (ImageMountOf(plan) != nullptr) loader_ = MountHostLibraries(plan);
  plan.mutable_serve()->set_opens_port(opens_port_);
  whole_plan_ = plan;
  if (!broken_.IsOfAWall()) return;
  plan.mutable_serve()->mutable_broken_wall()->set_kind(broken_.kind);
  if (broken_.change_plan != nullptr) broken_.change_plan(*stage_, plan);
}

}  // namespace transom::doctor
