// For a smart pointer that may destroy its object as soon as it goes itself.
//
//   T* operator->() const { return &erelong::AsLocal(*object_); }

#ifndef ERELONG_FUTURES_AS_LOCAL_H_
#define ERELONG_FUTURES_AS_LOCAL_H_

#include <concepts>
#include <memory>

#include "erelong/futures/internal/request/lent_object.h"

namespace erelong {

// Gives `object`. A member coroutine that is called on it next borrows from its
// caller, as if the object were one of that coroutine's locals.
template <std::destructible T>
T& AsLocal(T& object) {
  internal::lent_object = {std::addressof(object), sizeof(T)};
  return object;
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_AS_LOCAL_H_
