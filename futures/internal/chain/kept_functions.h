// A function lives until the future that it returned is complete. When the last
// stage of that future's chain returns a future in turn, the links between them
// go, so that rounds pile nothing up, and the functions are kept here.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_KEPT_FUNCTIONS_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_KEPT_FUNCTIONS_H_

#include <source_location>
#include <utility>

namespace erelong::internal {

// Tells one function from another: by its type, and where it was attached.
struct FunctionId {
  template <typename Fn>
  static FunctionId Of(std::source_location site) {
    return {&type_tag<Fn>, site};
  }

  friend bool operator==(FunctionId a, FunctionId b) {
    return a.type == b.type && a.site.line() == b.site.line() &&
           a.site.column() == b.site.column();
  }

  template <typename Fn>
  static inline constinit char type_tag = 0;

  const void* type;
  std::source_location site;
};

class KeptFunctions {
 public:
  KeptFunctions() = default;
  KeptFunctions(KeptFunctions&& other) noexcept
      : shielded(other.shielded),
        independent(other.independent),
        head_(std::exchange(other.head_, nullptr)) {}
  ~KeptFunctions() { Clear(); }

  // Keeps a function, outside those that are here. `end(owner)` destroys it.
  void Add(FunctionId id, void* owner, void (*end)(void*));
  // Keeps all of `outer`'s, outside those that are here.
  void Add(KeptFunctions&& outer);

  // Ends each function that has been called again further in, or is `running`.
  void EndEarlierRounds(FunctionId running);

  // Destroys the functions, from the inside out.
  void Clear() {
    while (head_ != nullptr) EndAt(head_);
  }

  // One of the links that went was a shield.
  bool shielded = false;
  // One of them left its caller's request, which so must keep its own link.
  bool independent = false;

 private:
  struct Node;

  Node*& End();
  static void EndAt(Node*& link);

  Node* head_ = nullptr;  // The innermost.
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_KEPT_FUNCTIONS_H_
