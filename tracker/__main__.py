"""The entry point of both `tracker` and `python -m tracker`."""

import gc


def run_cli() -> int:
    """Run the command line with garbage collection tuned for startup, and return the exit code."""
    # Startup allocates many objects and no garbage, so collection is disabled until a script or the UI is running.
    gc.disable()
    from tracker.cli.main import main

    exit_code = main()
    gc.freeze()  # makes the collection at interpreter shutdown skip all existing objects
    return exit_code


if __name__ == "__main__":
    raise SystemExit(run_cli())
