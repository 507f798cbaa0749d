# SPDX-License-Identifier: GPL-3.0-or-later
import json

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.verify import verify
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.study import ladder_profiles
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import load_catalogue

from tests.support.kernel_trees import gather, host_files

ADDITIONS = """
vulnerabilities:
  new_leak: {title: New Leak, cves: [CVE-2099-0001], names: [Drip], vendors: [intel]}
parameters:
  new_leak:
    values: {off: Vulnerable, on: "Mitigation: Fences"}
    aliases: {nonew_leak: off}
  mds:
    values: {later: null}
"""


def test_every_source_gives_the_same(tmp_path):
    (tmp_path / "mine.yml").write_text(ADDITIONS)
    as_ansible_reads_it = yaml.safe_load(ADDITIONS)
    for source in (
        tmp_path / "mine.yml",
        str(tmp_path / "mine.yml"),
        as_ansible_reads_it,
        json.dumps(as_ansible_reads_it),
    ):
        assert load_catalogue(source) == load_catalogue(ADDITIONS)


def test_an_empty_file_is_no_catalogue(tmp_path):
    (tmp_path / "advisory.yml").touch()
    with pytest.raises(MitigationError, match=r"advisory\.yml: The file is empty"):
        load_catalogue(tmp_path / "advisory.yml")


def test_a_new_flaw_is_known_everywhere():
    catalogue = Catalogue(json.loads(json.dumps(yaml.safe_load(ADDITIONS))))
    assert catalogue.find_vulnerabilities("drip") == catalogue.find_vulnerabilities("CVE-2099-0001") == ["new_leak"]
    assert catalogue.apply("nonew_leak", ["new_leak=on mds=later"]) == "new_leak=on mds=later"
    assert gather(host_files("skylake"), catalogue)[0]["vulnerabilities"]["new_leak"]["state"] == "unreported"
    for line, result in (("nonew_leak", "ineffective"), ("new_leak=on", "effective"), ("new_laek=on", "invalid")):
        facts, _ = gather(host_files("skylake", line, new_leak="Mitigation: Fences"), catalogue)
        assert verify([line], facts, catalogue)[0]["result"] == result
    assert ladder_profiles(facts, catalogue)["no_new_leak"]["parameters"][-1] == "new_leak=off"
    assert not Catalogue().is_mitigation("new_leak=off")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("absent.yml", "Cannot read the catalogue"),
        ("vulnerabilites: {}", "Did you mean 'vulnerabilities'"),
        pytest.param("a" * 900 + ": b", "Unknown key 'a{80}'", id="long key"),
        ("vulnerabilities: [a]", "must be a mapping"),
        ("vulnerabilities: {New Leak: {}}", "as its status file is"),
        ("vulnerabilities: {a: {cves: [2099]}}", "not a CVE id"),
        ("vulnerabilities: {a: {vendors: [Intle]}}", "vendor 'Intle' is unknown"),
        ("parameters: {a: {vulnerability: b}}", "vulnerability 'b' is unknown"),
        ("parameters: {a: {values: {off: Vulnerable}}}", "needs a 'vulnerability'"),
        ("parameters: {a: {values: ['$x']}}", "boot scripts"),
        ("parameters: {a=b: {}}", "value in its name"),
        ("parameters: {a: {values: [on], aliases: {noa: off}}}", "one of its 'values'"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(MitigationError, match=message):
        load_catalogue(text)
