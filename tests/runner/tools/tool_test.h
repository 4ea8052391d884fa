#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <string>

#include "common/text.h"
#include "runner/tools/file_tools.h"
#include "tests/scratch_folder.h"

namespace transom::runner {

MATCHER_P(FailsWith, text, Cat("is an error that holds: ", text)) {
  return arg.starts_with("error: ") && arg.find(text) != std::string::npos;
}
MATCHER(Succeeds, "") { return !arg.starts_with("error: "); }

// Each call gives the result's text, after "error: " if it failed.
class ToolTest : public testing::Test {
 protected:
  std::string Call(ToolCall call) const {
    call.set_output_limit(output_limit_);
    const ToolResult result = RunFileTool(tree_.path(), call, threads_);
    EXPECT_TRUE(IsValidUtf8(result.text()));
    EXPECT_LE(result.text().size(), output_limit_);
    return (result.is_error() ? "error: " : "") + result.text();
  }

  std::string Read(const std::string& path, uint64_t offset = 0, uint64_t limit = 0) const {
    ToolCall call;
    call.mutable_read_file()->set_path(path);
    call.mutable_read_file()->set_offset(offset);
    call.mutable_read_file()->set_limit(limit);
    return Call(call);
  }

  std::string Write(const std::string& path, const std::string& content) const {
    ToolCall call;
    call.mutable_write_file()->set_path(path);
    call.mutable_write_file()->set_content(content);
    return Call(call);
  }

  std::string Edit(const std::string& path, const std::string& old_string,
                   const std::string& new_string, bool replace_all = false) const {
    ToolCall call;
    call.mutable_edit_file()->set_path(path);
    call.mutable_edit_file()->set_old_string(old_string);
    call.mutable_edit_file()->set_new_string(new_string);
    call.mutable_edit_file()->set_replace_all(replace_all);
    return Call(call);
  }

  std::string Patch(const std::string& patch) const {
    ToolCall call;
    call.mutable_apply_patch()->set_patch(patch);
    return Call(call);
  }

  std::string Envelope(const std::string& sections) const {
    return Patch("*** Begin Patch\n" + sections + "*** End Patch\n");
  }

  std::string List(const std::string& path = "", const std::string& glob = "") const {
    ToolCall call;
    call.mutable_list_files()->set_path(path);
    call.mutable_list_files()->set_glob(glob);
    return Call(call);
  }

  std::string Find(const std::string& pattern, const std::string& path = "",
                   const std::string& glob = "") const {
    ToolCall call;
    call.mutable_search()->set_pattern(pattern);
    call.mutable_search()->set_path(path);
    call.mutable_search()->set_glob(glob);
    return Call(call);
  }

  void Link(const std::string& name, const std::string& target) const {
    ASSERT_EQ(symlink(target.c_str(), tree_.PathOf(name).c_str()), 0);
  }

  mode_t ModeOf(const std::string& name) const {
    struct stat info{};
    return lstat(tree_.PathOf(name).c_str(), &info) == 0 ? info.st_mode : 0;
  }

  // The mode and content of everything in the tree but ".git".
  std::map<std::string, std::pair<mode_t, std::string>> Contents() const {
    std::map<std::string, std::pair<mode_t, std::string>> contents;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(tree_.path())) {
      const std::string name = entry.path().string().substr(tree_.path().size() + 1);
      if (IsWithin(name, ".git")) continue;
      contents[name] = {ModeOf(name), entry.is_symlink() ? read_symlink(entry.path()).string()
                                                         : tree_.Read(name)};
    }
    return contents;
  }

  ScratchFolder tree_;
  size_t threads_ = 1;
  size_t output_limit_ = size_t{64} << 10;
};

}  // namespace transom::runner
