#include <algorithm>
#include <map>
#include <vector>

#include "common/patch/lines.h"
#include "common/text.h"
#include "runner/tools/messages.h"
#include "runner/tools/tools.h"
#include "runner/tools/walk.h"

namespace transom::runner {
namespace {

constexpr uint64_t kMaxFiles = 1000;
constexpr size_t kMaxFolderListBytes = 160;

// The files that did not fit, counted by the folder that a further call could list.
class Overflow {
 public:
  void Add(std::string_view path, std::string_view start) {
    ++files_;
    const size_t slash = path.find('/', start.size() + 1);
    if (slash != std::string_view::npos) ++by_folder_[std::string(path.substr(0, slash + 1))];
  }

  std::string Describe() const {
    if (files_ == 0) return "";
    std::vector<std::pair<std::string, uint64_t>> folders(by_folder_.begin(), by_folder_.end());
    std::ranges::stable_sort(folders, std::greater(), [](const auto& row) { return row.second; });
    std::string list;
    for (const auto& [folder, files] : folders) {
      const std::string item =
          Cat(list.empty() ? ", including " : ", ", files, " in ", Shown(folder));
      if (list.size() + item.size() > kMaxFolderListBytes) break;
      list += item;
    }
    return Cat(Count(files_, "more file"), list, ". Narrow the list with path or glob.");
  }

 private:
  uint64_t files_ = 0;
  std::map<std::string, uint64_t> by_folder_;
};

}  // namespace

absl::StatusOr<std::string> RunListFiles(const Tree& tree, const ListFiles& call,
                                         size_t output_limit) {
  ASSIGN_OR_RETURN(const FileFilter filter, FileFilter::Parse(call.glob()));
  ASSIGN_OR_RETURN(const Entry start, tree.Resolve(call.path()));
  if (!start.exists()) return tree.NotFound(start.path);
  if (!S_ISDIR(start.mode)) return Cat(OneLine(start.path), "\n");

  Page page(output_limit, kMaxFiles);
  Overflow overflow;
  const Skipped skipped =
      Walk(tree.fd(), start.path, filter, [&](const std::string& path, mode_t mode) {
        const auto describe = [&] {
          if (!S_ISLNK(mode)) return OneLine(path);
          return Cat(OneLine(path), " -> ", Shown(tree.ReadLink({.path = path}).value_or("?")));
        };
        if (page.full() || !page.Add(describe())) overflow.Add(path, start.path);
        return true;
      });
  if (page.lines() == 0) {
    return page.Finish(Cat("No files in ", Shown(start.path),
                           call.glob().empty() ? "." : " match the glob.", skipped.Describe(true)));
  }
  return page.Finish(Trim(Cat(overflow.Describe(), skipped.Describe(false))));
}

}  // namespace transom::runner
