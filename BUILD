load("@rules_python//python:defs.bzl", "py_binary", "py_library")

# Third-party packages come from the active Python environment.
py_library(
    name = "library",
    srcs = glob(["kerasgroup/**/*.py"]),
    visibility = ["//visibility:public"],
)

[
    py_binary(
        name = command,
        srcs = ["kerasgroup/runners/%s.py" % command],
        deps = [":library"],
    )
    for command in [
        "demo",
        "encode",
        "evaluate",
        "export",
        "train",
    ]
]
