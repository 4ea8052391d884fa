#include "common/gitignore/ignore_rules.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/common/gitignore/scratch_git.h"

namespace transom {
namespace {

bool Ignores(std::string_view content, std::string_view path, bool is_folder = false) {
  IgnoreRules rules;
  rules.Add("", content);
  return rules.MatchesOrParent(path, is_folder);
}

TEST(IgnoreRulesTest, ASlashAnchorsAPattern) {
  EXPECT_TRUE(Ignores("a.o", "x/y/a.o"));
  EXPECT_FALSE(Ignores("/a.o", "x/a.o"));
  EXPECT_TRUE(Ignores("x/*.o", "x/a.o"));
  EXPECT_FALSE(Ignores("x/*.o", "y/x/a.o"));
  EXPECT_FALSE(Ignores("x/*.o", "x/y/a.o"));
}

TEST(IgnoreRulesTest, AFinalSlashMeansFolders) {
  EXPECT_TRUE(Ignores("build/", "x/build", true));
  EXPECT_FALSE(Ignores("build/", "x/build"));
  EXPECT_TRUE(Ignores("build/", "x/build/a"));
}

TEST(IgnoreRulesTest, TheLastRuleWinsWhateverItsKind) {
  EXPECT_FALSE(Ignores("*.o\n!a.o", "a.o"));
  EXPECT_TRUE(Ignores("!a.o\n*.o", "a.o"));
  EXPECT_FALSE(Ignores("a.o\n*.o\n!a*", "a.o"));
  EXPECT_TRUE(Ignores("x/\n!x/a", "x/a"));
}

TEST(IgnoreRulesTest, TwoStarsSpanFoldersOnlyAsAWholeComponent) {
  EXPECT_TRUE(Ignores("a/**/b", "a/b"));
  EXPECT_TRUE(Ignores("a/**/b", "a/x/y/b"));
  EXPECT_FALSE(Ignores("a/**", "a", true));
  EXPECT_FALSE(Ignores("a**/b", "a/x/b"));
}

TEST(IgnoreRulesTest, ReadsFilesFromWindows) {
  EXPECT_TRUE(Ignores("\xEF\xBB\xBFx\r\ny \r\n", "x"));
  EXPECT_TRUE(Ignores("\xEF\xBB\xBFx\r\ny \r\n", "y"));
}

TEST(IgnoreRulesTest, AFileGovernsOnlyWhatIsBeneathItAndCopiesAreIndependent) {
  IgnoreRules outer;
  outer.Add("", "*.o");
  IgnoreRules inner = outer;
  inner.Add("x", "*\n!a.o");
  EXPECT_FALSE(inner.Matches("x", true));
  EXPECT_FALSE(inner.Matches("xy/b", false));
  EXPECT_FALSE(inner.Matches("x/a.o", false));
  EXPECT_TRUE(outer.Matches("x/a.o", false));
}

TEST(IgnoreRulesTest, ManyWildcardsDoNotBacktrackWithoutEnd) {
  std::string stars;
  std::string spans;
  std::string deep;
  for (int i = 0; i < 60; ++i) {
    stars += "*a";
    spans += "**/*a*/";
    deep += "aa/aa/";
  }
  EXPECT_FALSE(Ignores(stars + "[b]", std::string(250, 'a')));
  EXPECT_FALSE(Ignores(spans + "[b]", deep + "a"));
  EXPECT_TRUE(Ignores(spans + "[b]", deep + "b"));
}

class AgainstGitTest : public testing::Test {
 protected:
  std::string Pick(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string RandomName() {
    return Pick({"a",  "b",  "ab", "a.o", "b.o", "a.b.o", ".o", "A",  "1",  "a b", "a ", "#a",
                 "!a", "[a", "]",  "-",   "*",   "a\\",   "é",  "a:", "\t", "^",   "\v", "a\r"});
  }

  std::string RandomPattern() {
    std::string pattern = Pick({"", "", "", "!", "/", "!/", "**/"});
    for (size_t count = 1 + (random_() % 3); count > 0; --count) {
      const std::string piece =
          random_() % 3 != 0
              ? Pick({"a", "b", "*", "*", "?", "/", "/", "/**/", "/**", "**", ".o", "*.o", "a.o"})
              : Pick({"[ab]",  "[!a]",    "[^a]",  "[a-]", "[]a]",        "[b-a]",
                      "[--a]", "[a/]",    "[\\]]", "[",    "[[:alpha:]]", "[[:space:][:digit:]]",
                      "\\",    "\\ ",     "\\*",   "\\/",  "[[:nope:]]",  "[![:punct:]]",
                      "\\#",   "\\!",     "#",     " ",    "[[:a]",       "[[:upper:]-a]",
                      "é",     "[+-\\]]", "]",     "[[:]", "[A-B-a]",     "***"});
      pattern += piece;
    }
    // Some versions of git let "a**/b" span folders, against their own manual.
    const size_t wildcard = pattern.find_first_of("*?[\\");
    if (wildcard != std::string::npos && wildcard > 0 && pattern.substr(wildcard, 2) == "**" &&
        pattern[wildcard - 1] != '/') {
      return RandomPattern();
    }
    return pattern + Pick({"", "", "", "", "/", "  "});
  }

  void AddIgnoreFile(const std::string& folder) {
    std::string content = Pick({"", "", "\xEF\xBB\xBF"});
    for (size_t count = 1 + (random_() % 5); count > 0; --count) {
      content += RandomPattern() + Pick({"\n", "\n", "\r\n"});
    }
    if (random_() % 4 == 0) content.pop_back();
    tree_.Write(JoinPath(folder, ".gitignore"), content);
    rules_.Add(folder, content);
  }

  // Only made-up paths' folders exist: git takes a missing path for a file.
  void AddProject(const std::string& root) {
    AddIgnoreFile(root);
    AddIgnoreFile(root + "/a");
    is_folder_[root + "/a"] = true;
    for (int i = 0; i < 30; ++i) {
      std::string path = root;
      for (size_t depth = random_() % 4; depth > 0; --depth) {
        path = JoinPath(path, Pick({"a", "b", "ab"}));
        if (!std::exchange(is_folder_[path], true)) {
          ASSERT_EQ(MakeFolders(tree_.PathOf(path), 0755), absl::OkStatus());
        }
      }
      is_folder_.emplace(JoinPath(path, RandomName()), false);
    }
  }

  std::mt19937 random_{20240611};
  ScratchFolder tree_;
  IgnoreRules rules_;
  std::map<std::string, bool> is_folder_;
};

TEST_F(AgainstGitTest, RandomRulesIgnoreWhatGitIgnores) {
  RunGit(tree_, "init -q");
  for (int i = 0; i < 400; ++i) AddProject(Cat("p", i));
  std::string input;
  for (const auto& [path, is_folder] : is_folder_) input += path + '\0';
  const std::set<std::string> ignored =
      absl::StrSplit(RunGit(tree_, "check-ignore -z --stdin", input), '\0');
  EXPECT_GT(ignored.size(), is_folder_.size() / 10);
  EXPECT_LT(ignored.size(), is_folder_.size() * 9 / 10);
  for (const auto& [path, is_folder] : is_folder_) {
    const std::string root(SplitPath(path).front());
    ASSERT_EQ(rules_.MatchesOrParent(path, is_folder), ignored.contains(path))
        << path << "\nroot rules:\n"
        << tree_.Read(root + "/.gitignore") << "\nrules in a:\n"
        << tree_.Read(root + "/a/.gitignore");
  }
}

}  // namespace
}  // namespace transom
