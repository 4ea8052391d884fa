#include "controller/workspace/git_config.h"

#include <gmock/gmock.h>

namespace transom {
namespace {

TEST(GitConfigTest, DropsCredentialsInEveryForm) {
  for (const char* config : {
           "[remote \"o\"]\n\turl = https://me:FAKE123@host.example/r.git\n",
           "[remote \"o\"]\n\turl = https://FAKE123@host.example/r.git",
           "[remote \"o\"]\n\turl = https://me@corp:FAKE123@host.example/r.git\r\n",
           "[remote \"o\"]\n\turl = https://me:a/FAKE123@host.example/r.git\n",
           "[url \"https://x:FAKE123@host.example/\"]\n\tinsteadOf = h:\n",
           "[http \"https://host.example/\"]\n\textraHeader = AUTHORIZATION: basic FAKE123\n",
           "[http] extraheader = a \\\n FAKE123\n",
           "[credential]\n\thelper = \"!f() { echo FAKE123; }; f\"\n",
           "[sendemail]\n\tsmtpPass = FAKE123\n",
           "[github]\n\toauth-token = FAKE123\n",
       }) {
    EXPECT_THAT(WithoutCredentials(config), testing::Not(testing::HasSubstr("FAKE123"))) << config;
  }
}

TEST(GitConfigTest, KeepsEverythingElseAsItIs) {
  const std::string config =
      "[core]\n\tbare = false\n[remote \"o\"]\n\turl = ssh://git@host.example/r.git\n"
      "\tpushurl = https://host.example/@scope/r.git\n[branch \"token\"]\n\tremote = o\n";
  EXPECT_EQ(WithoutCredentials(config), config);
  EXPECT_EQ(WithoutCredentials("[credential]\nhelper=x\n[a]\nurl=https://u:p@h/r\n"),
            "[a]\nurl=https://h/r\n");
}

}  // namespace
}  // namespace transom
