#include "erelong/futures/internal/chain/kept_functions.h"

#include <memory>

#include "erelong/base/block_pool.h"

namespace erelong::internal {

struct KeptFunctions::Node : Pooled {
  FunctionId id;
  void* owner;
  void (*end)(void*);
  Node* next;
};

KeptFunctions::Node*& KeptFunctions::End() {
  Node** link = &head_;
  while (*link != nullptr) link = &(*link)->next;
  return *link;
}

void KeptFunctions::Add(FunctionId id, void* owner, void (*end)(void*)) {
  End() = new Node{{}, id, owner, end, nullptr};
}

void KeptFunctions::Add(KeptFunctions&& outer) {
  End() = std::exchange(outer.head_, nullptr);
  shielded = shielded || outer.shielded;
}

void KeptFunctions::EndRoundOf(FunctionId id) {
  const Node* survivor = head_;
  for (const Node* node = head_; node != nullptr; node = node->next) {
    if (node->id == id) survivor = node->next;
  }
  EndBefore(survivor);
}

void KeptFunctions::EndBefore(const Node* survivor) {
  while (head_ != survivor) {
    const std::unique_ptr<Node> node(std::exchange(head_, head_->next));
    node->end(node->owner);
  }
}

}  // namespace erelong::internal
