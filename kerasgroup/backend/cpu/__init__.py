"""Every trick that makes training quicker on a CPU. None changes a result by more than rounding.

`python -m benchmarks tricks` times each with and without.
"""

from kerasgroup.backend.cpu import allocator
from kerasgroup.utils import environment

if environment.owns_process():
    allocator.keep_freed_memory()
