"""Builds erelong's own sources a second time, for the schedule explorer.

Replacing //base:platform through a transition would rebuild Abseil and GoogleTest too.
"""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common", "cc_library", "cc_test")

# The explorer takes the place of a sanitizer's runtime. It needs clang, since it rightly finds
# a race in every coroutine frame that g++ generates: see docs/compilers.md.
UNSANITIZED_CLANG = select({
    Label("//tests/explore:clang"): [],
    "//conditions:default": ["@platforms//:incompatible"],
}) + select({
    Label("//tests/explore:asan"): ["@platforms//:incompatible"],
    Label("//tests/explore:tsan"): ["@platforms//:incompatible"],
    "//conditions:default": [],
})

# Not a link option: engine/hooks.cc defines the functions that this calls.
INSTRUMENTED = [
    "-O1",
    "-fsanitize=thread",
    "-DERELONG_NO_BLOCK_POOL",
]

_PartsInfo = provider(
    "A library and its dependencies, less the real platform.",
    fields = {
        "external": "The CcInfo of each library from another repository.",
        "hdrs": "This repository's headers.",
        "srcs": "This repository's source files.",
    },
)

def _merge(targets, srcs = [], hdrs = []):
    parts = [target[_PartsInfo] for target in targets]
    return _PartsInfo(
        srcs = depset(srcs, transitive = [part.srcs for part in parts]),
        hdrs = depset(hdrs, transitive = [part.hdrs for part in parts]),
        external = {name: info for part in parts for name, info in part.external.items()},
    )

def _collect_parts(target, ctx):
    if target.label.workspace_name != Label("//base").workspace_name:
        return _PartsInfo(srcs = depset(), hdrs = depset(), external = {target.label: target[CcInfo]})
    if target.label == Label("//base:platform"):
        return _merge(ctx.rule.attr.deps)
    return _merge(ctx.rule.attr.deps, ctx.rule.files.srcs, ctx.rule.files.hdrs)

_parts = aspect(_collect_parts, attr_aspects = ["deps"])

def _library_parts_impl(ctx):
    parts = _merge(ctx.attr.deps)
    return [
        DefaultInfo(files = parts.srcs),
        OutputGroupInfo(hdrs = parts.hdrs),
        cc_common.merge_cc_infos(cc_infos = parts.external.values()),
    ]

_library_parts = rule(_library_parts_impl, attrs = {"deps": attr.label_list(aspects = [_parts])})

def explored_library(name, libraries, platform):
    """A cc_library of `libraries` and all they need, instrumented and built on `platform`.

    Args:
      name: The name of the target.
      libraries: Libraries of this repository.
      platform: The library that supplies erelong/base/platform.h.
    """
    _library_parts(name = name + "_parts", testonly = True, deps = libraries)
    native.filegroup(
        name = name + "_hdrs",
        testonly = True,
        srcs = [name + "_parts"],
        output_group = "hdrs",
    )
    cc_library(
        name = name,
        testonly = True,
        srcs = [name + "_parts"],
        hdrs = [name + "_hdrs"],
        copts = INSTRUMENTED,
        features = ["-layering_check"],  # The first build of these sources checks that.
        include_prefix = "erelong",
        linkstatic = True,
        strip_include_prefix = "/",
        deps = [platform, name + "_parts"],
    )

def explored_test(name, **kwargs):
    """An instrumented cc_test. Static, since the explorer resets only the executable's variables."""
    cc_test(name = name, copts = INSTRUMENTED, features = ["-layering_check"], linkstatic = True, **kwargs)
