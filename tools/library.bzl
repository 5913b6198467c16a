"""The one way that erelong declares a library."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def erelong_library(name, hdrs = None, **kwargs):
    """A cc_library whose header, `name`.h by default, is included as erelong/<package>/<name>.h."""
    cc_library(
        name = name,
        hdrs = [name + ".h"] if hdrs == None else hdrs,
        include_prefix = "erelong/" + native.package_name(),
        **kwargs
    )
