# SPDX-License-Identifier: GPL-3.0-or-later
"""Build the lab's images, or keep one guest for each loader running."""

import argparse
import signal
import sys

from .guests import LabError, Spec, lab
from .image import ensure_image
from .support import progress


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("action", choices=["build", "up"])
    parser.add_argument("--stock", action="store_true", help="systemd and an initramfs, instead of slim guests")
    parser.add_argument("--tools", action="store_true", help="with the workloads' packages")
    parser.add_argument("--network", action="store_true", help="link the guests with each other")
    arguments = parser.parse_args()
    flavour = "stock" if arguments.stock else "slim"

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if arguments.action == "build":
            print(ensure_image(flavour, arguments.tools).folder)
            return
        with lab(
            Spec("grub", "grub", flavour, tools=arguments.tools),
            Spec("sdboot", "systemd-boot", flavour, tools=arguments.tools),
            network=arguments.network,
        ) as guests:
            progress("Ctrl-C stops the guests. Their inventory:")
            print(guests.inventory, flush=True)
            signal.pause()
    except LabError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        progress("stopped")
        sys.exit(130)


if __name__ == "__main__":
    main()
