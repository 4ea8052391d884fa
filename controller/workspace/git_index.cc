#include "controller/workspace/git_index.h"

#include <algorithm>
#include <tuple>

#include "common/files.h"
#include "common/paths.h"

namespace transom {
namespace {

constexpr size_t kMaxIndexBytes = size_t{1} << 30;
constexpr uint16_t kExtendedBit = 0x4000;
constexpr uint16_t kLengthBits = 0x0fff;

// Reading past the end gives zeros and clears `ok`.
struct IndexCursor {
  std::string_view Take(size_t count) {
    ok = ok && count <= rest.size();
    if (!ok) return {};
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  uint64_t Number(size_t bytes) {
    uint64_t number = 0;
    for (const char byte : Take(bytes)) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
  }

  uint64_t Varint() {
    uint64_t byte = Number(1);
    uint64_t number = byte & 0x7f;
    while ((byte & 0x80) != 0) {
      byte = Number(1);
      number = (number + 1) << 7 | (byte & 0x7f);
    }
    return number;
  }

  std::string_view rest;
  bool ok = true;
};

GitIndexEntry TakeIndexEntry(IndexCursor& in, size_t id_bytes, bool compressed,
                             std::string_view previous) {
  const size_t start = in.rest.size();
  GitIndexEntry entry;
  for (uint32_t& field : entry.stat) field = in.Number(4);
  entry.id = in.Take(id_bytes);
  const uint64_t flags = in.Number(2);
  entry.flags = flags & ~(kExtendedBit | kLengthBits);
  if ((flags & kExtendedBit) != 0) entry.more_flags = in.Number(2);
  if (compressed) {
    const uint64_t dropped = in.Varint();
    // A path that starts a new block of the file may drop all of the last one.
    entry.path = previous.substr(0, previous.size() - std::min(dropped, previous.size()));
  }
  entry.path += in.Take(in.rest.find('\0'));
  in.Take(compressed ? 1 : 8 - (start - in.rest.size()) % 8);
  in.ok = in.ok && entry.path.size() <= kLengthBits;
  return entry;
}

// Sets `link` to the extension that makes it a split index.
std::optional<GitIndex> ParseIndex(std::string_view bytes, size_t id_bytes, std::string& link) {
  IndexCursor in{.rest = bytes};
  if (in.Take(4) != "DIRC") return std::nullopt;
  const uint64_t version = in.Number(4);
  if (version < 2 || version > 4) return std::nullopt;
  GitIndex index;
  size_t path_bytes = 0;
  const uint64_t count = in.Number(4);
  index.entries.reserve(std::min<uint64_t>(count, bytes.size() / sizeof(GitIndexEntry::stat)));
  for (uint64_t left = count; left > 0 && in.ok; --left) {
    const std::string_view previous =
        index.entries.empty() ? std::string_view() : index.entries.back().path;
    index.entries.push_back(TakeIndexEntry(in, id_bytes, version == 4, previous));
    path_bytes += index.entries.back().path.size();
    if (path_bytes > kMaxIndexBytes) return std::nullopt;
  }
  while (in.ok && in.rest.size() > id_bytes) {
    const std::string_view whole = in.rest;
    const std::string_view name = in.Take(4);
    const std::string_view body = in.Take(in.Number(4));
    if (name == "link") link = body;
    if (name == "UNTR" || name == "FSMN") index.needs_rewriting = true;
    if (name == "TREE" || name == "REUC" || name == "sdir") {
      index.extensions += whole.substr(0, 8 + body.size());
    }
  }
  return in.ok && in.rest.size() == id_bytes ? std::optional(std::move(index)) : std::nullopt;
}

// The first `size` bits of an EWAH bitmap: runs of equal words, each followed by literal words.
std::vector<bool> TakeBitmap(IndexCursor& in, size_t size) {
  std::vector<bool> bits;
  if (!in.rest.empty()) {
    in.Number(4);
    IndexCursor words{.rest = in.Take(in.Number(4) * 8)};
    in.Number(4);
    while (words.ok && !words.rest.empty() && bits.size() < size) {
      const uint64_t marker = words.Number(8);
      const uint64_t run = ((marker >> 1) & 0xffffffff) * 64;
      bits.resize(std::min(size, bits.size() + run), (marker & 1) != 0);
      for (uint64_t literals = marker >> 33; literals > 0 && words.ok; --literals) {
        const uint64_t word = words.Number(8);
        for (int bit = 0; bit < 64; ++bit) bits.push_back(((word >> bit) & 1) != 0);
      }
    }
  }
  bits.resize(size);
  return bits;
}

// A split index deletes and replaces entries of a shared one, and then adds its own.
bool MergeSharedIndex(const GitFolder& folder, std::string_view link, GitIndex& index) {
  IndexCursor in{.rest = link};
  const std::string_view id = in.Take(folder.id_bytes());
  if (id.find_first_not_of('\0') == std::string_view::npos) return in.ok;
  std::string unused;
  auto shared =
      ParseIndex(ReadPlainFile(Cat(folder.own, "/sharedindex.", HexOf(id)), kMaxIndexBytes),
                 folder.id_bytes(), unused);
  if (!shared) return false;
  const std::vector<bool> deleted = TakeBitmap(in, shared->entries.size());
  const std::vector<bool> replaced = TakeBitmap(in, shared->entries.size());
  std::vector<GitIndexEntry> merged;
  auto next = index.entries.begin();
  for (size_t i = 0; i < shared->entries.size(); ++i) {
    GitIndexEntry& entry = shared->entries[i];
    if (replaced[i]) {
      if (next == index.entries.end()) return false;
      next->path = entry.path;
      entry = std::move(*next++);
    }
    if (!deleted[i]) merged.push_back(std::move(entry));
  }
  merged.insert(merged.end(), next, index.entries.end());
  index.entries = std::move(merged);
  SortGitIndex(index);
  return in.ok;
}

}  // namespace

std::optional<GitIndex> ReadGitIndex(const GitFolder& folder) {
  const std::string file = JoinPath(folder.own, "index");
  struct stat info{};
  if (lstat(file.c_str(), &info) != 0) return GitIndex();
  const std::string bytes = ReadPlainFile(file, kMaxIndexBytes);
  std::string link;
  auto index = ParseIndex(bytes, folder.id_bytes(), link);
  if (!index || (!link.empty() && !MergeSharedIndex(folder, link, *index))) return std::nullopt;
  // The file ends in its own hash, unless index.skipHash is set.
  const std::string_view hash = std::string_view(bytes).substr(bytes.size() - folder.id_bytes());
  index->stamp = hash.find_first_not_of('\0') == std::string::npos ? Sha256(bytes) : HexOf(hash);
  index->mtime_ns = Nanoseconds(info.st_mtim);
  return index;
}

void SortGitIndex(GitIndex& index) {
  std::ranges::stable_sort(index.entries, {}, [](const GitIndexEntry& entry) {
    return std::tuple(std::string_view(entry.path), entry.stage());
  });
}

void AppendBigEndian(std::string& out, uint64_t number, int bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

std::string RenderGitIndex(const GitIndex& index, Digest::Kind hash) {
  std::string out = "DIRC";
  AppendBigEndian(out, 3, 4);
  AppendBigEndian(out, index.entries.size(), 4);
  for (const GitIndexEntry& entry : index.entries) {
    const size_t start = out.size();
    for (const uint32_t field : entry.stat) AppendBigEndian(out, field, 4);
    out += entry.id;
    const bool extended = entry.more_flags != 0;
    AppendBigEndian(out, entry.flags | (extended ? kExtendedBit : 0) | entry.path.size(), 2);
    if (extended) AppendBigEndian(out, entry.more_flags, 2);
    out += entry.path;
    out.append(8 - ((out.size() - start) % 8), '\0');
  }
  out += index.extensions;
  return out + BytesOfHex(Digest(hash).Add(out).Finish());
}

}  // namespace transom
