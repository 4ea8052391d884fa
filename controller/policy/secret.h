#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace transom {

// The model key. Move-only, with no printer, and wiped when destroyed.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string_view value);
  Secret(Secret&& other) noexcept;
  Secret& operator=(Secret&& other) noexcept;
  ~Secret();

  bool empty() const { return bytes_.empty(); }

  // For the request header alone.
  std::string_view Reveal() const { return {bytes_.data(), bytes_.size()}; }

  // `text` with "[redacted]" in place of the key. A key under 8 bytes is a local server's
  // placeholder, such as "none", and is left alone because it would match ordinary words.
  std::string Redact(std::string_view text) const;
  bool AppearsIn(std::string_view text) const;

 private:
  std::vector<char> bytes_;
};

}  // namespace transom
