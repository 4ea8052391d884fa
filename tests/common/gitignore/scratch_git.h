#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "common/status.h"
#include "tests/scratch_folder.h"

namespace transom {

// Runs real git in `tree`, free of the caller's configuration, and gives what it prints.
inline std::string RunGit(const ScratchFolder& tree, std::string_view arguments,
                          std::string_view input = "") {
  const ScratchFolder home;
  home.Write("input", input);
  const std::string command =
      Cat("cd '", tree.path(), "' && env -i PATH=\"$PATH\" GIT_CONFIG_NOSYSTEM=1 HOME='",
          home.path(), "' git -c init.defaultBranch=main ", arguments, " <'", home.PathOf("input"),
          "' >'", home.PathOf("output"), "'");
  EXPECT_EQ(std::system(command.c_str()), 0) << command;  // NOLINT(cert-env33-c)
  return home.Read("output");
}

}  // namespace transom
