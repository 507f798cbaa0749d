# SPDX-License-Identifier: GPL-3.0-or-later
"""The time and peak memory that it takes to refuse an oversized input, each in a process of its own."""

import itertools
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.study import load_study
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import variables
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import load_catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.csv_import import import_csv

MOST_SECONDS, MOST_MEGABYTES = 2, 200
SAMPLE = "host,profile,boot,workload,metric,value,better\nh,A,1,db,tps,1,higher\n"
READERS = {
    "CSV": lambda path: list(import_csv([path], print)),
    "policy": lambda path: load_policy(path, Catalogue()),
    "inline policy": lambda path: load_policy(path.read_text(), Catalogue()),
    "study": lambda path: load_study(path, Catalogue()),
    "catalogue": load_catalogue,
    "hook": lambda path: variables.parse({"drain_tasks": str(path)}),
}


def megabytes(count, filler, start=""):
    return itertools.chain([start], itertools.repeat(filler * (10**6 // len(filler)), count))


def numbered(template, count):
    return "".join(template.replace("@", f"{number:x}") for number in range(count))


def cases():
    yield "CSV", "100 MB of commas", megabytes(100, ",")
    yield "CSV", "400 MB of commas", megabytes(400, ",")
    yield "CSV", "400 MB of commas after a sample", megabytes(400, ",", SAMPLE)
    yield "CSV", "a field of 400 MB", megabytes(400, "x", SAMPLE + '"')
    yield "CSV", "400 MB of line ends", megabytes(400, "\n", SAMPLE)
    yield "CSV", "400 MB of empty rows", megabytes(400, "," * 999 + "\n", SAMPLE.splitlines(True)[0])
    yield "CSV", "400 MB of wide rows with no header", megabytes(400, "a," * 100_000 + "\n")
    yield "CSV", "one row over 400 MB of lines", megabytes(400, "," * 997 + '"\n"', SAMPLE)
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    for reader in list(READERS)[1:]:
        yield reader, "1 MiB of tiny items", ["rules: [" + "a," * 524_000 + "]"]
        yield reader, "nested 500,000 deep", ["[" * 500_000 + "]" * 500_000]
        yield reader, "an alias bomb", [aliases]
        yield reader, "an error after 199,000 items", ["- a\n" * 199_000 + "b: c"]
    yield "hook", "blocks nested 2,000 deep", ["[{block: " * 2000 + "[]" + "}]" * 2000]
    for reader in ("policy", "study", "catalogue"):
        yield reader, "199,000 empty mappings", ["rules: [" + "{}," * 199_000 + "]"]
        yield reader, "99,000 keys", [numbered("k@: a\n", 99_000)]
        yield reader, "a key of 1 MB", ["? " + "ab" * 500_000 + "\n: a"]
    for key, item in (("forbid", "pti=off"), ("parameters", "a@"), ("require", "mds"), ("hosts", "h@")):
        items = numbered(item + ",", 125_000)
        yield "policy", f"an error after 125,000 items of {key}", [f"rules:\n- {key}: [{items}]\n- misspelt: a"]
    yield "study", "an error after 90,000 profiles", ["profiles:\n" + numbered(" p@: \n", 90_000)]


def refuse(reader, path):
    began = time.process_time()
    try:
        READERS[reader](Path(path))
    except MitigationError as error:
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
        seconds = time.process_time() - began
        print(f"{seconds:5.2f} s {peak:4.0f} MB  {str(error).replace(path, 'FILE')[:90]}")
        return seconds > MOST_SECONDS or peak > MOST_MEGABYTES or len(str(error)) > 1000
    print("not refused")
    return True


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        for reader, shape, pieces in cases():
            with path.open("w") as file:
                file.writelines(pieces)
            print(f"{reader + ', ' + shape:52}", end="", flush=True)
            missed += subprocess.call([sys.executable, __file__, reader, path]) != 0
    print(f"{missed} missed the target of {MOST_SECONDS} s of CPU time and {MOST_MEGABYTES} MB.")
    return missed > 0


if __name__ == "__main__":
    sys.exit(refuse(*sys.argv[1:]) if sys.argv[1:] else main())
