#include "runner/tools/block_reader.h"
#include "tests/runner/tools/tool_test.h"

namespace transom::runner {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

using ReadFileTest = ToolTest;
using ListFilesTest = ToolTest;
using SearchTest = ToolTest;

TEST_F(ReadFileTest, NumbersLinesAndEscapesBytesThatAreNotUtf8) {
  tree_.Write("f", "\xEF\xBB\xBFone\r\n\ncaf\xE9");
  EXPECT_EQ(Read("f"), "1\tone\n2\t\n3\tcaf\\xe9\n");
  EXPECT_EQ(Read("f", 2, 1), "2\t\n[Lines 2-2 of 3. For more, call read_file with offset=3.]\n");
  EXPECT_EQ(Read("f", 3, 1), "3\tcaf\\xe9\n");
  EXPECT_THAT(Read("f", 4), FailsWith("only 3 lines"));
}

TEST_F(ReadFileTest, PagesCoverAFileExactlyOnceUnderASmallLimit) {
  std::string content;
  std::string expected;
  for (int line = 1; line <= 900; ++line) {
    const std::string text(line % 300, 'x');
    content += text + "\n";
    expected += Cat(line, "\t", text, "\n");
  }
  tree_.Write("f", content);
  output_limit_ = 1024;
  std::string seen;
  for (uint64_t offset = 1; offset != 0;) {
    const std::string page = Read("f", offset);
    seen += page.substr(0, page.find('['));
    const size_t next = page.find("offset=");
    offset = next == std::string::npos ? 0 : std::stoull(page.substr(next + 7));
  }
  EXPECT_EQ(seen, expected);
}

TEST_F(ReadFileTest, CutsLongLinesAndStillCountsThem) {
  tree_.Write("f", std::string(BlockReader::kMaxLineBytes * 2 + 5, 'x') + "\nnext\n");
  EXPECT_THAT(Read("f"), AllOf(HasSubstr("x[... line cut, "), EndsWith("]\n2\tnext\n")));
  tree_.Write("f", std::string(5000, '\xFF') + "\n");
  output_limit_ = 1024;
  EXPECT_THAT(Read("f"), AllOf(StartsWith("1\t\\xff"), HasSubstr("line cut")));
}

TEST_F(ReadFileTest, ReadsOnlyTheStartOfAHugeFile) {
  tree_.Write("f", std::string(200'000, '\n'));
  ASSERT_EQ(truncate(tree_.PathOf("f").c_str(), int64_t{64} << 30), 0);
  EXPECT_THAT(Read("f"), HasSubstr("[Lines 1-2000 of 64 GiB."));
}

TEST_F(ReadFileTest, NamesWhatItDoesNotShow) {
  tree_.Write("d/binary", std::string("a\0b", 3));
  tree_.Write("wide", std::string("\xFF\xFEx\0", 4));
  tree_.Write("empty", "");
  EXPECT_THAT(Read("d/binary"), StartsWith("d/binary is a binary file of 3 bytes."));
  EXPECT_THAT(Read("wide"), HasSubstr("UTF-16"));
  EXPECT_THAT(Read("empty"), HasSubstr("empty"));
  EXPECT_THAT(Read("d"), FailsWith("list_files"));
}

TEST_F(ReadFileTest, SuggestsSimilarNames) {
  tree_.Write("src/parser.py", "");
  tree_.Write("README.md", "");
  EXPECT_THAT(Read("parser.py"), FailsWith("Did you mean: src/parser.py?"));
  EXPECT_THAT(Read("src/parsre.py"), FailsWith("src/parser.py?"));
  EXPECT_THAT(Read("readme.md"), FailsWith("README.md?"));
  EXPECT_THAT(List("srcs"), FailsWith("src?"));
  EXPECT_THAT(Read("zzz"), FailsWith("list_files"));
}

TEST_F(ListFilesTest, HonoursIgnoreFilesUnlessAskedToLookInside) {
  tree_.Write(".gitignore", "*.log\nvendor/\n");
  tree_.Write(".git/info/exclude", "private\n");
  tree_.Write("src/.gitignore", "!keep.log\n");
  for (const char* name : {"a.log", "private", "src/keep.log", "src/x.log", "vendor/p/v.log"}) {
    tree_.Write(name, "needle\n");
  }
  Link("link", "src");
  EXPECT_EQ(List(), ".gitignore\nlink -> src\nsrc/.gitignore\nsrc/keep.log\n");
  EXPECT_EQ(List("src"), "src/.gitignore\nsrc/keep.log\n");
  EXPECT_EQ(List("vendor/p"), "vendor/p/v.log\n");
  EXPECT_THAT(List("", "v.log"), AllOf(HasSubstr("No files"), HasSubstr("git ignores")));
  EXPECT_EQ(Find("needle"), "src/keep.log:1:needle\n");
  EXPECT_EQ(Find("needle", "vendor"), "vendor/p/v.log:1:needle\n");
  EXPECT_EQ(Find("needle", "a.log"), "a.log:1:needle\n");
}

TEST_F(ListFilesTest, ReadsGlobsAsRipgrepDoes) {
  for (const char* name : {"a.py", "src/b.py", "src/c.ts", "src/x/d.ts", "src/x/e.tsx", "{f}"}) {
    tree_.Write(name, "");
  }
  EXPECT_EQ(List("", "*.py"), "a.py\nsrc/b.py\n");
  EXPECT_EQ(List("", "/*.py"), "a.py\n");
  EXPECT_EQ(List("", "src/*.ts"), "src/c.ts\n");
  EXPECT_EQ(List("src", "src/**/*.ts"), "src/c.ts\nsrc/x/d.ts\n");
  EXPECT_EQ(List("src", "x/*.ts"), "src/x/d.ts\n");
  EXPECT_EQ(List("", "{a.py,*.{tsx,go}}"), "a.py\nsrc/x/e.tsx\n");
  EXPECT_EQ(List("", "!src/"), "a.py\n{f}\n");
  EXPECT_EQ(List("", "[{]f\\}"), "{f}\n");
  EXPECT_THAT(List("", "*.{a"), FailsWith("no '}'"));
  EXPECT_THAT(List("", "[a"), FailsWith("unfinished"));
  EXPECT_THAT(List("", "{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}"), FailsWith("alternatives"));
}

TEST_F(ListFilesTest, SaysHowManyMoreAndWhere) {
  for (int i = 0; i < 1005; ++i) tree_.Write(Cat("a/", i), "");
  tree_.Write("b/odd\nname\xFF", "");
  EXPECT_THAT(List(), HasSubstr("[6 more files, including 5 in a/, 1 in b/."));
  EXPECT_EQ(List("b"), "b/odd\\nname\\xff\n");
}

TEST_F(SearchTest, MatchesWithinLinesOfAnyEndingAndEncoding) {
  tree_.Write("crlf", "\xEF\xBB\xBFone\r\n\r\ntwo\r\n");
  tree_.Write("latin", "x\ncaf\xE9 noir\n");
  tree_.Write("plain", "one\n\ntwo");
  EXPECT_EQ(Find("^(one|two)$"), "crlf:1:one\ncrlf:3:two\nplain:1:one\nplain:3:two\n");
  EXPECT_EQ(Find("\\Atwo\\z"), "crlf:3:two\nplain:3:two\n");
  EXPECT_EQ(Find("^$"), "crlf:2:\nplain:2:\n");
  EXPECT_EQ(Find("caf.*noir"), "latin:2:caf\\xe9 noir\n");
  EXPECT_EQ(Find("(?i)CAFÉ"), "latin:2:caf\\xe9 noir\n");
  EXPECT_EQ(Find("one\\s+two"), "[No matches.]\n");
  EXPECT_EQ(Find("two", "", "p*"), "plain:3:two\n");
}

TEST_F(SearchTest, SkipsBinaries) {
  tree_.Write("binary", std::string("needle\0", 7));
  EXPECT_EQ(Find("needle"), "[No matches. Skipped 1 binary file.]\n");
}

TEST_F(SearchTest, FindsAMatchFarIntoAFileAndALine) {
  tree_.Write("f", std::string(200'000, '\n') + std::string(300'000, 'x') + "needle\n");
  EXPECT_EQ(Find("needle"), Cat("f:200001:[...]", std::string(100, 'x'), "needle\n"));
}

TEST_F(SearchTest, SaysHowManyMore) {
  tree_.Write("f", std::string(250, '\n'));
  EXPECT_THAT(Find("^"), HasSubstr("f:200:\n[50 more matching lines."));
  tree_.Write("f", std::string(20'000, '\n'));
  EXPECT_THAT(Find("^"), HasSubstr("[At least 9800 more"));
}

TEST_F(SearchTest, GivesTheSameWithAnyNumberOfThreads) {
  const std::string odd_ones[] = {"a\nneedle\n", "needle\r\n", "caf\xE9 needle\n",
                                  std::string("needle\0", 7), "\xEF\xBB\xBFneedle"};
  for (int i = 0; i < 2500; ++i) {
    tree_.Write(Cat(i / 100, "/", i), i % 20 == 0 ? odd_ones[i / 20 % 5] : "hay\n");
  }
  for (const char* pattern : {"needle$", "\\Aneedle", "caf\u00e9", "hay", "absent"}) {
    threads_ = 1;
    const std::string alone = Find(pattern);
    EXPECT_THAT(alone, HasSubstr(pattern == std::string("absent") ? "25 binary files" : ":"));
    threads_ = 4;
    EXPECT_EQ(Find(pattern), alone) << pattern;
  }
}

TEST_F(SearchTest, ExplainsABadPattern) {
  EXPECT_THAT(Find("f(x"), FailsWith("missing ): f(x"));
  EXPECT_THAT(Find("a(?=b)"), FailsWith("lookaround"));
  EXPECT_THAT(Find("a\nb"), FailsWith("line break"));
  EXPECT_THAT(Find("a", "nowhere"), FailsWith("does not exist"));
}

}  // namespace
}  // namespace transom::runner
