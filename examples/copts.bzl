"""Compiler options that several examples need."""

# Abseil reads a Duration flag with a fence, which g++ warns of under TSan.
# clang has no such warning.
DURATION_FLAG_COPTS = [
    "-Wno-unknown-warning-option",
    "-Wno-tsan",
]
