#pragma once

#include <string>
#include <vector>

#include "controller/doctor/breaks.h"
#include "controller/doctor/stage.h"
#include "transom/runner/link.pb.h"

namespace transom::doctor {

// What makes a run one of doctor's, and the only way to a plan with a broken wall. Nothing but
// doctor's Examination can make one. It serves one run at a time, since plans are made on a pool.
class ProbeRig {
 public:
  ProbeRig(const ProbeRig&) = delete;
  ProbeRig& operator=(const ProbeRig&) = delete;

  // The real state folder and key files, since the run itself has canaries for those.
  const std::vector<std::string>& private_paths() const { return private_paths_; }

  // Mounts the probe program and two canaries, and then breaks the chosen wall.
  void Fit(runner::Plan& plan);

  // The words that start the probe program in an image, whose libraries are not its own.
  const std::vector<std::string>& loader() const { return loader_; }

  // The last plan fitted, as it was before the break.
  const runner::Plan& whole_plan() const { return whole_plan_; }

 private:
  friend class Examination;
  ProbeRig(const Stage* stage, const Break& broken, std::vector<std::string> key_files);

  const Stage* stage_;
  Break broken_;
  bool opens_port_ = false;
  std::vector<std::string> private_paths_;
  std::vector<std::string> loader_;
  runner::Plan whole_plan_;
};

}  // namespace transom::doctor
