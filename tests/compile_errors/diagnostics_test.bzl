"""A test of what the configured C++ compiler says about a file."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")

_FLAGS = ["-fsyntax-only", "-fdiagnostics-color=never", "-Wall", "-Wextra", "-Werror", "-xc++"]

def _compile(ctx, log):
    """Writes the compiler's output to `log`, and then its exit code."""
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features + ["layering_check"],
    )
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        source_file = ctx.file.src.path,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + _FLAGS,
        include_directories = context.includes,
        quote_include_directories = context.quote_includes,
        system_include_directories = depset(
            transitive = [context.system_includes, context.external_includes],
        ),
        preprocessor_defines = context.defines,
    )
    flags = cc_common.get_memory_inefficient_command_line(variables = variables, **action)
    ctx.actions.run_shell(
        command = 'log=$1; shift; LC_ALL=C "$@" >"$log" 2>&1; echo "exit $?" >>"$log"',
        arguments = [log.path, cc_common.get_tool_for_action(**action)] +
                    [flag for flag in flags if flag != "-c"],  # Unused beside -fsyntax-only.
        env = cc_common.get_environment_variables(variables = variables, **action),
        use_default_shell_env = True,
        inputs = depset([ctx.file.src], transitive = [context.headers, toolchain.all_files]),
        outputs = [log],
        mnemonic = "CppDiagnostics",
    )

def _diagnostics_test_impl(ctx):
    log = ctx.actions.declare_file(ctx.label.name + ".log")
    _compile(ctx, log)
    command = [ctx.file._check, ctx.file.src, log]
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(
        launcher,
        "#!/usr/bin/env bash\nexec %s\n" % " ".join([file.short_path for file in command]),
        is_executable = True,
    )
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(command))]

diagnostics_test = rule(
    doc = "Passes if `src` gets the diagnostics that its comments expect. See check_diagnostics.",
    implementation = _diagnostics_test_impl,
    test = True,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = True, mandatory = True),
        "_check": attr.label(allow_single_file = True, default = ":check_diagnostics"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
