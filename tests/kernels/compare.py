"""ctest's program: one kernel's cases through a sanitised runner, against the twin.

python -m tests.kernels.compare RUNNER KERNEL
"""

import subprocess
import sys

import numpy as np

from tests.kernels.cases import CASES


def run(runner, case):
    numbers = [int(case.half), case.offset, *case.shape, *case.sizes]
    content = b"".join(tensor.tobytes() for tensor in case.inputs())
    output = subprocess.run([runner, case.name, *map(str, numbers)], input=content, stdout=subprocess.PIPE, check=True)
    expected = case.expected()
    parts = np.split(np.frombuffer(output.stdout, case.result_type), np.cumsum([one.size for one in expected])[:-1])
    return [part.reshape(one.shape) for part, one in zip(parts, expected, strict=True)]


def main():
    runner, name = sys.argv[1:]
    cases = [case for case in CASES if case.name == name]
    assert cases
    for case in cases:
        print(case, flush=True)
        case.check(run(runner, case))


if __name__ == "__main__":
    main()
