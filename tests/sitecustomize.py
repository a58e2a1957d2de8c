"""Python runs this in each process that the tests start, and `conftest.py` in its own."""

import gc

# Importing and tracing make millions of lasting objects, which the default keeps searching.
gc.set_threshold(200_000, 50, 100)
