"""A target that stands for several libraries."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")

def _bundle_impl(ctx):
    return [
        DefaultInfo(files = depset(transitive = [dep.files for dep in ctx.attr.deps])),
        cc_common.merge_cc_infos(direct_cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]),
    ]

bundle = rule(
    doc = "Unlike a cc_library, lets its users include the headers of `deps` under layering_check.",
    implementation = _bundle_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
    provides = [CcInfo],
)
