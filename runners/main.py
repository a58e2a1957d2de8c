"""`kerasgroup COMMAND`."""

import importlib
import sys

import kerasgroup
from kerasgroup.runners import common

_MODULES = {"inspect": "inspect.__main__"}
COMMANDS = {
    name: importlib.import_module(f"kerasgroup.runners.{_MODULES.get(name, name)}")
    for name in (
        "demo",
        "train",
        "evaluate",
        "signals",
        "encode",
        "export",
        "prepare",
        "inspect",
        "sweep",
        "report",
    )
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in COMMANDS:
        common.run(COMMANDS[name].command, COMMANDS[name].FLAGS, arguments)
    elif name == "--version":
        print(kerasgroup.__version__)
    elif name in ("-h", "--help", "help"):
        print("Usage: kerasgroup COMMAND [--flag=value ...]; COMMAND --help lists its flags.\n")
        for known, runner in COMMANDS.items():
            print(f"  {known:<10}{runner.command.__doc__}")
    else:
        sys.exit(f"Error: Unknown command {name!r}. Choose from: {', '.join(COMMANDS)}.")


if __name__ == "__main__":
    main()
