"""The command as a process of its own."""

import gc


def start() -> None:
    # Imports make objects that live to the end. Searching them for cycles took a fifth of a short command.
    gc.set_threshold(200_000)
    from gainsafe.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
