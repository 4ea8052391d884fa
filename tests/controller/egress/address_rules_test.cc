#include "controller/egress/address_rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

// Pure functions: no address here is ever looked up or connected to.
namespace transom {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::string Spelled(std::string_view text) {
  const auto destination = ParseDestination(text, 443);
  return destination ? destination->Text() : "nothing";
}

TEST(AddressRulesTest, NoSpellingOfAnInnerAddressIsPublic) {
  for (const char* address : {"127.0.0.1",
                              "127.1",
                              "2130706433",
                              "0x7f000001",
                              "0177.0.0.1",
                              "127.0.0.1.",
                              "0",
                              "0.0.0.0",
                              "10.1.2.3",
                              "172.16.0.1",
                              "172.31.255.255",
                              "192.168.1.1",
                              "100.100.100.200",
                              "169.254.169.254",
                              "0xa9.0xfe.0xa9.0xfe",
                              "2852039166",
                              "168.63.129.16",
                              "192.0.0.192",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "0:0:0:0:0:0:0:1",
                              "::127.0.0.1",
                              "::ffff:127.0.0.1",
                              "::FFFF:a9fe:a9fe",
                              "fe80::1",
                              "fe80::1%eth0",
                              "fd00:ec2::254",
                              "fec0::1",
                              "ff02::1",
                              "64:ff9b::a9fe:a9fe",
                              "64:ff9b:1::1",
                              "2002:7f00:1::",
                              "2001:0:1::1",
                              "localhost",
                              "127.0.0.1.example",
                              ""}) {
    EXPECT_FALSE(IsPublicAddress(address)) << address;
  }
}

TEST(AddressRulesTest, TheAddressesNextToThoseRangesArePublic) {
  for (const char* address : {"11.0.0.0", "172.32.0.0", "169.255.0.0", "100.128.0.0", "128.0.0.0",
                              "::ffff:11.0.0.0", "64:ff9b::b00:0", "2600::1"}) {
    EXPECT_TRUE(IsPublicAddress(address)) << address;
  }
}

TEST(AddressRulesTest, ADestinationHasOneSpelling) {
  EXPECT_EQ(Spelled("Registry.Example."), "registry.example:443");
  EXPECT_EQ(Spelled("0x7f.1:80"), "127.0.0.1:80");
  EXPECT_EQ(Spelled("[::ffff:7f00:1]:80"), "127.0.0.1:80");
  EXPECT_EQ(Spelled("[0::1]"), "[::1]:443");
  EXPECT_EQ(Spelled("127.0.0.1.example"), "127.0.0.1.example:443");
  for (const char* bad : {"", "a:0", "a:65536", "a:", "a:1x", "a@b", "a b", "a/b", "*.example",
                          "a..b", "::1", "[a]", "a%2eb", "\xc3\xa9.example"}) {
    EXPECT_EQ(Spelled(bad), "nothing") << bad;
  }
}

TEST(AddressRulesTest, OnlyTheExactHostAndPortAreListed) {
  const PreparePolicy policy{.allow = {"registry.example:443"}};
  EXPECT_TRUE(IsListed(policy, {"registry.example", 443}));
  EXPECT_FALSE(IsListed(policy, {"registry.example", 80}));
  EXPECT_FALSE(IsListed(policy, {"a.registry.example", 443}));
  EXPECT_FALSE(IsListed(policy, {"registry.example.other", 443}));
}

TEST(AddressRulesTest, AnInnerAddressNeedsToBeListedOrOfAnInternalHost) {
  const Destination registry{"registry.example", 443};
  const std::vector<std::string> found = {"::ffff:10.0.0.5", "11.0.0.0", "169.254.169.254"};
  PreparePolicy policy{.allow = {registry.Text(), "10.0.0.5:80"}, .internal = {"other.example"}};
  EXPECT_THAT(AllowedAddresses(policy, registry, found), ElementsAre("11.0.0.0"));
  policy.allow.emplace_back("10.0.0.5:443");
  EXPECT_THAT(AllowedAddresses(policy, registry, found), ElementsAre("10.0.0.5", "11.0.0.0"));
  policy.internal.push_back(registry.host);
  EXPECT_THAT(AllowedAddresses(policy, registry, found),
              ElementsAre("10.0.0.5", "11.0.0.0", "169.254.169.254"));
  EXPECT_THAT(AllowedAddresses(policy, registry, {"not-an-address"}), IsEmpty());
}

}  // namespace
}  // namespace transom
