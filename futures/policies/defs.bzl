"""Declares a library whose header is in futures/, but which sees only public targets."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def policy_library(name, deps):
    """A cc_library of `name`.cc and futures/`name`.h. Users name its alias, //futures:`name`."""
    cc_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = ["//futures:{}.h".format(name)],
        include_prefix = "erelong/futures",
        strip_include_prefix = "/futures",
        visibility = ["//futures:__pkg__"],
        deps = deps,
    )
