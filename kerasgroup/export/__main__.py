"""The process that other backends start to export: MODEL_FILE OUT METHOD."""

import sys

from kerasgroup.export import export

print(export(*sys.argv[1:]).name)
