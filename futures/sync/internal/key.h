#ifndef ERELONG_FUTURES_SYNC_INTERNAL_KEY_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_KEY_H_

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "absl/hash/hash.h"

namespace erelong::sync_internal {

template <typename K>
concept Key = std::copy_constructible<K> && std::equality_comparable<K> &&
              std::is_default_constructible_v<absl::Hash<K>>;

// Stands for a key in a table, which then never copies, destroys or hashes one.
template <Key K>
class KeyRef {
 public:
  explicit KeyRef(const K& key) : key_(&key), hash_(absl::Hash<K>()(key)) {}

  friend bool operator==(KeyRef a, KeyRef b) {
    return a.key_ == b.key_ || (a.hash_ == b.hash_ && *a.key_ == *b.key_);
  }

  struct Hash {
    size_t operator()(KeyRef ref) const { return ref.hash_; }
  };

 private:
  const K* key_;
  size_t hash_;
};

}  // namespace erelong::sync_internal

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_KEY_H_
