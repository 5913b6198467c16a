# Joins the ```cpp blocks of Markdown files into one translation unit, each in a
# namespace of its own unless its fence says "cpp global". `includes`
# lists the headers that come first.

BEGIN {
  count = split(includes, headers, " ")
  for (i = 1; i <= count; ++i) print "#include \"" headers[i] "\""
}

inside && /^```/ { inside = 0; body = body (global ? "" : "}\n") }
inside && /^#include/ { print; body = body "\n"; next }
inside { body = body $0 "\n" }
/^```cpp/ {
  inside = 1
  global = /global/
  ++blocks
  if (!global) body = body "namespace block" blocks " {\n"
  body = body "#line " FNR + 1 " \"" FILENAME "\"\n"
}

END {
  if (blocks == 0) print "#error no cpp block was found"
  print body
}
