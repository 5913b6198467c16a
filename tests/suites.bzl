"""Groups tests by their tags, for //tests:unit and its siblings."""

SUITES = ["unit", "integration", "stress"]

# buildifier: disable=unnamed-macro
def package_suites():
    """Declares a suite for each tag, of this package's tests that have it."""
    for suite in SUITES:
        native.test_suite(name = suite, tags = [suite], visibility = ["//tests:__pkg__"])
