load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

# Third-party packages come from the active Python environment.
py_library(
    name = "library",
    srcs = glob(["kerasgroup/**/*.py"]),
    data = glob(
        ["kerasgroup/report/templates/*"],
        allow_empty = True,
    ),
    imports = ["."],
    visibility = ["//visibility:public"],
)

[
    py_binary(
        name = command,
        srcs = [source],
        main = source,
        deps = [":library"],
    )
    for command, source in [
        (
            source.split("/")[2].removesuffix(".py"),
            source,
        )
        for source in glob(
            ["kerasgroup/runners/**/*.py"],
            exclude = [
                "kerasgroup/runners/__init__.py",
                "kerasgroup/runners/common.py",
            ],
        )
    ]
]

py_library(
    name = "test_support",
    testonly = True,
    srcs = glob(
        ["tests/*.py"],
        exclude = ["tests/test_*.py"],
    ),
    data = glob([
        "examples/*",
        "tests/fixtures/**",
    ]) + ["pyproject.toml"],
    deps = [":library"],
)

[
    py_test(
        name = source.removeprefix("tests/").removesuffix(".py"),
        size = "large",
        srcs = [
            source,
            "tests/bazel_main.py",
        ],
        args = [source],
        # Some tests run others on another backend.
        data = glob(["tests/test_*.py"]),
        main = "tests/bazel_main.py",
        deps = [":test_support"],
    )
    for source in glob(["tests/test_*.py"])
]
