#include "controller/store/store.h"

#include <gmock/gmock.h>

#include "controller/store/state_folder.h"
#include "tests/scratch_folder.h"

namespace transom {
namespace {

using testing::HasSubstr;

class StoreTest : public testing::Test {
 protected:
  absl::StatusOr<Store> Open() {
    return Store::Open(OpenStateFolder({{"TRANSOM_HOME", scratch_.path()}}).value());
  }

  static void Save(const Store& store, const std::string& id, const std::string& workspace) {
    store::Run run;
    run.set_id(id);
    run.set_workspace(workspace);
    ASSERT_EQ(store.Save(run), absl::OkStatus());
  }

  ScratchFolder scratch_;
};

TEST_F(StoreTest, FindsARunByUniquePrefixOrAsTheWorkspacesLast) {
  const Store store = Open().value();
  Save(store, "ab111111", "/w");
  Save(store, "ab222222", "/w");
  Save(store, "cd333333", "/other");
  Save(store, "ab111111", "/w");

  EXPECT_EQ(store.Find("AB1", "").value().id(), "ab111111");
  EXPECT_EQ(store.Find("last", "/w").value().id(), "ab222222");
  EXPECT_EQ(CodeOf(store.Find("ab", "").status()), ErrorCode::kUsage);
  for (const char* name : {"", "%", "a_", "x"}) {
    EXPECT_EQ(CodeOf(store.Find(name, "").status()), ErrorCode::kNotFound) << name;
  }
}

TEST_F(StoreTest, RefusesALaterFormat) {
  ASSERT_EQ(Open().status(), absl::OkStatus());
  ASSERT_EQ(Database::Open(scratch_.PathOf("store.db"))->Execute("PRAGMA user_version = 999"),
            absl::OkStatus());
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("Upgrade Transom"));
}

TEST_F(StoreTest, LeavesAFileThatIsNotAStoreAsItIs) {
  const std::string junk(4096, 'x');
  scratch_.Write("store.db", junk);
  EXPECT_THAT(std::string(Open().status().message()), HasSubstr("TRANSOM_HOME"));
  EXPECT_EQ(scratch_.Read("store.db"), junk);
}

}  // namespace
}  // namespace transom
