"""Compiles the C++ examples in Markdown pages."""

load("@bazel_skylib//rules:build_test.bzl", "build_test")
load("@rules_cc//cc:defs.bzl", "cc_library")

_EXTRACTOR = Label("//tools:extract_snippets.awk")

def snippets_test(name, pages, includes, deps, tags = [], **kwargs):
    """A test that builds only if every ```cpp block of `pages` compiles.

    Each block stands in a namespace of its own, and is not linked, so it may
    declare functions and leave them undefined.

    Args:
      name: the test's name.
      pages: the Markdown files.
      includes: the headers that every block may assume.
      deps: the targets of those headers, and of any that a block includes.
      tags: the test's tags.
      **kwargs: passed on to the library and the test.
    """
    native.genrule(
        name = name + "_source",
        testonly = True,
        srcs = pages,
        outs = [name + "_blocks.cc"],
        cmd = "awk -v includes='{}' -f $(location {}) $(SRCS) > $@".format(
            " ".join(includes),
            _EXTRACTOR,
        ),
        tools = [_EXTRACTOR],
    )
    cc_library(
        name = name + "_blocks",
        testonly = True,
        srcs = [name + "_blocks.cc"],
        copts = [
            "-Wno-unused",
            "-Wno-unused-parameter",
            # Under #line, g++ takes a snippet for a header, and warns of lambdas in
            # coroutine frames. clang has no such warning.
            "-Wno-unknown-warning-option",
            "-Wno-subobject-linkage",
        ],
        linkstatic = True,
        deps = deps,
        **kwargs
    )
    build_test(name = name, targets = [name + "_blocks"], tags = tags, **kwargs)
