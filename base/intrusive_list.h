#ifndef ERELONG_BASE_INTRUSIVE_LIST_H_
#define ERELONG_BASE_INTRUSIVE_LIST_H_

namespace erelong::internal {

// The base class of an element of an IntrusiveList.
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;

  bool linked() const { return next_ != nullptr; }

  // Leaves whichever list holds this node.
  void Unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
  }

 private:
  template <typename T>
  friend class IntrusiveList;

  ListNode* previous_ = nullptr;
  ListNode* next_ = nullptr;
};

// A doubly linked list that does not own its elements. Not thread-safe.
template <typename T>
class IntrusiveList {
 public:
  IntrusiveList() { Reset(); }

  bool empty() const { return ends_.next_ == &ends_; }
  T& front() const { return static_cast<T&>(*ends_.next_); }
  T& back() const { return static_cast<T&>(*ends_.previous_); }

  void PushBack(ListNode& node) {
    node.previous_ = ends_.previous_;
    node.next_ = &ends_;
    ends_.previous_->next_ = &node;
    ends_.previous_ = &node;
  }

  void PushFront(ListNode& node) {
    node.previous_ = &ends_;
    node.next_ = ends_.next_;
    ends_.next_->previous_ = &node;
    ends_.next_ = &node;
  }

  static void InsertAfter(ListNode& element, ListNode& node) {
    node.previous_ = &element;
    node.next_ = element.next_;
    element.next_->previous_ = &node;
    element.next_ = &node;
  }

  // These give null if there is no such element.
  T* Last() const { return Before(ends_); }
  T* Before(const ListNode& node) const {
    return node.previous_ != &ends_ ? static_cast<T*>(node.previous_) : nullptr;
  }

  T& PopFront() {
    T& first = front();
    ends_.next_->Unlink();
    return first;
  }

  // Moves every element of `other` to the back of this list, in constant time.
  void Splice(IntrusiveList& other) {
    if (other.empty()) return;
    other.ends_.next_->previous_ = ends_.previous_;
    ends_.previous_->next_ = other.ends_.next_;
    other.ends_.previous_->next_ = &ends_;
    ends_.previous_ = other.ends_.previous_;
    other.Reset();
  }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (ListNode* node = ends_.next_; node != &ends_; node = node->next_) {
      visit(static_cast<T&>(*node));
    }
  }

  // Visits elements from the front, until `visit` returns false.
  template <typename Visit>
  void ForEachWhile(Visit visit) const {
    for (ListNode* node = ends_.next_;
         node != &ends_ && visit(static_cast<T&>(*node));) {
      node = node->next_;
    }
  }

 private:
  void Reset() { ends_.previous_ = ends_.next_ = &ends_; }

  ListNode ends_;
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_INTRUSIVE_LIST_H_
