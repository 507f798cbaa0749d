# SPDX-License-Identifier: GPL-3.0-or-later
"""The ready queries. Each is built from the user's selectors, and has the same placeholders as a user's own."""

import re

from .promql import Selector

NODE_CPU = Selector("node_cpu_seconds_total", "")
# Stolen time is the hypervisor's. A counter without modes, such as a process's, passes this too.
_BUSY = 'mode!~"idle|iowait|steal"'


def traffic(requests: Selector) -> str:
    return f"sum({_rate(requests)})"


def cpu_per_request(cpu: Selector, requests: Selector) -> str:
    """A host that two jobs scrape gives two results, which are refused, and not twice the CPU time."""
    total = "sum without (cpu, mode) " if cpu.name == NODE_CPU.name else "sum"
    return f"{total}({_rate(cpu.narrowed(_BUSY))}) / on () group_left () {traffic(requests)}"


def error_ratio(requests: Selector, errors: str) -> str:
    """Most programs export no count of errors until the first one."""
    return f"(sum({_rate(requests.narrowed(errors))}) or vector(0)) / {traffic(requests)}"


def quantile_of(name: str) -> float | None:
    """0.999 for p99.9."""
    found = re.fullmatch(r"p([1-9][0-9]?(?:\.[0-9]{1,3})?)", name)
    return round(float(found[1]) / 100, 5) if found else None


def buckets(histogram: Selector) -> str:
    """Percentiles cannot be averaged, so the buckets are summed over the whole window."""
    return f"sum by (le) ({_rate(histogram._replace(name=histogram.name.removesuffix('_bucket') + '_bucket'))})"


def percentile(histogram: Selector, quantile: float) -> str:
    return f"histogram_quantile({quantile}, {buckets(histogram)})"


def of_host(selector: Selector) -> Selector:
    return selector if selector.names_host else selector.narrowed("$host")


def _rate(counter: Selector) -> str:
    return f"rate({of_host(counter)}[$window])"
