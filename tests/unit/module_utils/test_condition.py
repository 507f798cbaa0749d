# SPDX-License-Identifier: GPL-3.0-or-later
from ansible_collections.specfleet.mitigations.plugins.module_utils._condition import read_condition
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host

CPU = "/sys/devices/system/cpu"


def test_a_host_that_reports_nothing_has_no_invented_values(tmp_path):
    assert set(read_condition(Host(str(tmp_path))).values()) == {None}


def test_a_server(tmp_path):
    host = Host(str(tmp_path))
    files = {
        f"{CPU}/cpufreq/policy0/scaling_governor": "performance",
        f"{CPU}/cpufreq/policy1/scaling_governor": "powersave",
        f"{CPU}/cpufreq/policy0/scaling_cur_freq": "2000000",
        f"{CPU}/cpufreq/policy1/scaling_cur_freq": "3000000",
        f"{CPU}/intel_pstate/no_turbo": "1",
        f"{CPU}/cpu0/thermal_throttle/core_throttle_count": "2",
        f"{CPU}/cpu1/thermal_throttle/package_throttle_count": "3",
        "/sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never",
        "/proc/sys/vm/swappiness": "0",
        "/proc/cpuinfo": "processor\t: 0\nmicrocode\t: 0xf0\ncpu MHz\t\t: 800.1",
    }
    for path, text in files.items():
        host.write(path, text + "\n")
    assert {key: value for key, value in read_condition(host).items() if value is not None} == {
        "governor": "performance,powersave",
        "frequency_mhz": 2500,
        "turbo": False,
        "throttle_events": 5,
        "transparent_huge_pages": "madvise",
        "swappiness": 0,
        "microcode": "0xf0",
    }
