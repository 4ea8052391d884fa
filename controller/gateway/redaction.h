#pragma once

#include <string>
#include <string_view>

#include "controller/gateway/conversation.h"
#include "controller/policy/secret.h"

// Keeps the key out of whatever a gateway sends back.
namespace transom {

// Redacts text that arrives in pieces, by holding back an ending that could begin the key.
class StreamRedactor {
 public:
  explicit StreamRedactor(const Secret* key) : key_(key) {}

  // What is now safe to show.
  std::string Feed(std::string_view piece);

  // What was held back, once the text is known to be whole.
  std::string Finish();

 private:
  const Secret* key_;
  std::string held_;
};

// Also finds the key as a JSON string would spell it.
std::string RedactText(const Secret& key, std::string_view text);

void RedactMessage(const Secret& key, Message& message);

}  // namespace transom
