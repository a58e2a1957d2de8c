"""The process that other backends start to export: MODEL_FILE FOLDER METHOD."""

import sys

from kerasgroup.export import export

print(export(*sys.argv[1:]).name)
