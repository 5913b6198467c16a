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
  independent = independent || outer.independent;
}

void KeptFunctions::EndEarlierRounds(FunctionId running) {
  for (Node** link = &head_; *link != nullptr;) {
    const Node* newest = head_;
    while (newest->id != (*link)->id) newest = newest->next;
    if (newest == *link && newest->id != running) {
      link = &(*link)->next;
    } else {
      EndAt(*link);
    }
  }
}

void KeptFunctions::EndAt(Node*& link) {
  const std::unique_ptr<Node> node(std::exchange(link, link->next));
  node->end(node->owner);
}

}  // namespace erelong::internal
