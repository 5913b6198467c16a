"""Boost, gRPC and libcurl as installed on this machine, for erelong's own tests.

adapters/install_deps.sh installs them and prints the variables that are read
here. Without its variable a library is incompatible, so that wildcard builds
skip what depends on it.
"""

# What the headers of gRPC and Protocol Buffers include.
_ABSEIL = [
    "@abseil-cpp//absl/base",
    "@abseil-cpp//absl/base:prefetch",
    "@abseil-cpp//absl/container:btree",
    "@abseil-cpp//absl/container:flat_hash_map",
    "@abseil-cpp//absl/functional:any_invocable",
    "@abseil-cpp//absl/functional:function_ref",
    "@abseil-cpp//absl/log:absl_check",
    "@abseil-cpp//absl/log:absl_log",
    "@abseil-cpp//absl/status:statusor",
    "@abseil-cpp//absl/strings:cord",
    "@abseil-cpp//absl/strings:str_format",
    "@abseil-cpp//absl/synchronization",
    "@abseil-cpp//absl/types:optional",
    "@abseil-cpp//absl/types:span",
]

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

[
    config_setting(
        name = config,
        values = {{"platform_suffix": config}},
    )
    for config in ["prebuilt_grpc", "tsan"]
]

# Header-only, and on the compiler's own include path.
cc_library(
    name = "boost",
    defines = select({{
        # Asio's fences only add to its locks, and ThreadSanitizer rejects them.
        ":tsan": ["BOOST_ASIO_DISABLE_FENCED_BLOCK"],
        "//conditions:default": [],
    }}),
    linkopts = ["-pthread"],
    target_compatible_with = {boost},
)

# These are on the compiler's own paths too.
cc_library(
    name = "curl",
    linkopts = ["-lcurl"],
    target_compatible_with = {curl},
)

# For the servers of libcurl's tests.
cc_library(
    name = "openssl_and_zlib",
    linkopts = ["-lssl", "-lcrypto", "-lz"],
    target_compatible_with = {curl},
)

cc_library(
    name = "grpc",
    hdrs = glob(["include/**"], allow_empty = True),
    # Classes of gRPC and Abseil must be laid out as in the prebuilt libraries.
    defines = ["NDEBUG", "PROTOBUF_USE_DLLS"],
    includes = ["include"],
    linkopts = [
        "-L{prefix}/lib",
        "-Wl,-rpath,{prefix}/lib",
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
        "-lprotobuf",
        "-ldl",  # Apart from libc before glibc 2.34.
    ],
    # Only that configuration has the options that the prebuilt Abseil had. No
    # sanitizer can join it: prebuilt code hides its locks from ThreadSanitizer,
    # and AddressSanitizer changes the layout of Abseil's hash tables.
    target_compatible_with = select({{
        ":prebuilt_grpc": {grpc},
        "//conditions:default": ["@platforms//:incompatible"],
    }}),
    deps = {abseil},
)

# The Abseil that gRPC loads, which is the version that erelong is compiled
# with. In the `srcs` of a statically linked binary it precedes Bazel's Abseil,
# none of which is then linked, and so the process holds one.
filegroup(
    name = "grpc_abseil",
    srcs = glob(["lib/*"], allow_empty = True),
)

[
    filegroup(
        name = tool,
        srcs = glob(["bin/" + tool], allow_empty = True),
        target_compatible_with = {grpc},
    )
    for tool in ["protoc", "grpc_cpp_plugin"]
]
"""

def _compatible_if(installed):
    return [] if installed else ["@platforms//:incompatible"]

def _link_grpc(ctx, prefix):
    headers = ["google", "grpc", "grpcpp", "utf8_range.h", "utf8_validity.h"]
    for path in ["bin/grpc_cpp_plugin", "bin/protoc"] + ["include/" + name for name in headers]:
        if not ctx.path(prefix).get_child(path).exists:
            fail("ERELONG_GRPC_PREFIX is %s, which has no %s" % (prefix, path))
        ctx.symlink(prefix + "/" + path, path)
    for library in ctx.path(prefix + "/lib").readdir():
        if library.basename.startswith("libabsl_") and ".so." in library.basename:
            ctx.symlink(library, "lib/" + library.basename)

def _installed_libraries_impl(ctx):
    prefix = ctx.os.environ.get("ERELONG_GRPC_PREFIX", "")
    if prefix:
        _link_grpc(ctx, prefix)
    ctx.file("BUILD.bazel", _BUILD.format(
        abseil = _ABSEIL,
        boost = _compatible_if(ctx.os.environ.get("ERELONG_SYSTEM_BOOST") == "1"),
        curl = _compatible_if(ctx.os.environ.get("ERELONG_SYSTEM_CURL") == "1"),
        grpc = _compatible_if(prefix),
        prefix = prefix,
    ))

installed_libraries = repository_rule(
    implementation = _installed_libraries_impl,
    environ = ["ERELONG_GRPC_PREFIX", "ERELONG_SYSTEM_BOOST", "ERELONG_SYSTEM_CURL"],
    local = True,
)
