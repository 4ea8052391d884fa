#include "common/paths.h"

#include <gtest/gtest.h>

namespace transom {
namespace {

TEST(PathsTest, NormalisesPathsInsideTheRoot) {
  EXPECT_EQ(RelativeTo("a/./b//c/../d", "/w"), "a/b/d");
  EXPECT_EQ(RelativeTo("/w/a", "/w"), "a");
  EXPECT_EQ(RelativeTo("../w", "/w"), "");
  EXPECT_EQ(RelativeTo("/a", "/"), "a");
}

TEST(PathsTest, RefusesPathsThatLeaveTheRoot) {
  for (const char* path : {"..", "a/../../x", "/work", "/w/../etc", "/"}) {
    EXPECT_EQ(RelativeTo(path, "/w"), std::nullopt) << path;
  }
  EXPECT_EQ(RelativeTo(std::string_view("a\0b", 3), "/w"), std::nullopt);
}

TEST(PathsTest, KnowsEverySpellingOfTheGitFolder) {
  for (const char* name :
       {".git", ".GiT", ".git.", ".git . ", "GIT~1", ".git::$INDEX", "a\\.git", ".g\u200cit"}) {
    EXPECT_TRUE(IsGitFolderName(name)) << name;
  }
  for (const char* name : {".gitignore", "git", "x.git", ".github", "git~2", "..."}) {
    EXPECT_FALSE(IsGitFolderName(name)) << name;
  }
}

TEST(PathsTest, APatchNamesOnlyPlainRelativePaths) {
  EXPECT_TRUE(IsPatchablePath("a/b c/..d"));
  for (const char* path : {"", "/a", "a/", "a//b", "./a", "../a", "a/../b", "a/.git/hooks/x"}) {
    EXPECT_FALSE(IsPatchablePath(path)) << path;
  }
}

}  // namespace
}  // namespace transom
