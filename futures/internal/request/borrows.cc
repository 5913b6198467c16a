#include "erelong/futures/internal/request/borrows.h"

namespace erelong::internal {

bool DeclaresReference(std::source_location site) {
  std::string_view signature = site.function_name();
  // A template's arguments follow in brackets, and may stand for a parameter.
  const size_t bracket = signature.find(" [");
  if (signature.find('&', bracket) != std::string_view::npos) return true;
  signature = signature.substr(0, bracket);
  int parentheses = 0;
  int angles = 0;
  for (const char letter : signature | std::views::reverse) {
    if (letter == '(' && --parentheses == 0) return false;
    if (letter == ')') ++parentheses;
    if (parentheses == 0) continue;
    if (letter == '>') ++angles;
    if (letter == '<') --angles;
    if (letter == '&' && angles <= 0) return true;
  }
  // The compiler gave no signature, so this assumes the worst.
  return true;
}

}  // namespace erelong::internal
