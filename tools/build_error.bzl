"""A target that stops any build that depends on it, with a message."""

def _build_error_impl(ctx):
    fail(ctx.attr.message)

build_error = rule(
    implementation = _build_error_impl,
    attrs = {"message": attr.string(mandatory = True)},
)
