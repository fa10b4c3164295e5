"""The command line as a process of its own, which may tune what a library must leave alone."""

import os
import signal
import sys

from relift import cli


class _WithoutPandas:
    """PyArrow imports pandas wherever it is installed, which doubles the time to start."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command line runs without pandas", name=name)


def main() -> None:
    # The matrices are small, and BLAS threads would only spin against the engine's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    if not any(argument.startswith("sc://") for argument in sys.argv):  # Spark needs pandas
        sys.meta_path.insert(0, _WithoutPandas())
    cli.main()


if __name__ == "__main__":
    main()
