"""The flag through which an adapter gets the library that it adapts."""

load("//tools:build_error.bzl", "build_error")

def library_flag(name, example):
    """Declares a label flag, which other repositories must set.

    In erelong's own builds it defaults to the library that is installed.

    Args:
      name: Of the flag, and of the installed library.
      example: A value to suggest.
    """
    if not native.repo_name():
        default = "@erelong_installed//:" + name
    else:
        default = name + "_is_unset"
        build_error(
            name = default,
            message = "this adapter needs your copy of its library, as in --@erelong//%s:%s=%s" %
                      (native.package_name(), name, example),
        )
    native.label_flag(name = name, build_setting_default = default)
