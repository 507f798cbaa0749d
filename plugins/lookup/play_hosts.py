# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
name: play_hosts
short_description: The host pattern for a play of the collection's playbooks
version_added: 1.0.0
description:
  - Ansible passes over a play whose pattern matches nothing, and ends well. So that a mistyped inventory or pattern
    fails the job instead, this falls back on C(localhost), where the first step names the mistake.
  - It is internal to the collection's playbooks, and may change in any release.
author: specfleet.mitigations maintainers (@specfleet)
options:
  _terms:
    description:
      - V(targets) is the hosts of C(mitigation_hosts).
      - The name of a wave, such as V(first) or V(rest), is its hosts in the order of their batches, and may be none.
      - With V(sizes) after it, the result is the size of each batch, for C(serial).
      - V(controller) is C(localhost), or any host where C(--limit) would leave that out.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Audit the hosts
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  roles:
    - specfleet.mitigations.mitigation
"""

RETURN = r"""
_raw:
  description: Host patterns, or sizes.
  type: list
  elements: str
"""

import re
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._run.bridge.action import scratch
from ..plugin_utils._run.bridge.awx import is_slice
from ..plugin_utils._run.rollout.waves import batches_of


def _pattern_of(host: str) -> str:
    """Other characters could be taken for a list, a range or an exclusion."""
    return host if re.fullmatch(r"[\w.-]+", host) else "~" + "".join(f"\\U{ord(one):08x}" for one in host) + "$"


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[str]:
        if terms == ["controller"]:
            return ["all" if variables.get("ansible_limit") else "localhost"]
        if terms != ["targets"]:
            batches = batches_of(scratch(), terms[0])
            if terms[1:] == ["sizes"]:
                return [str(len(batch)) for batch in batches] or ["1"]
            return [_pattern_of(host) for batch in batches for host in batch] or ["!all"]
        templar: Any = self._templar
        pattern = templar.template(variables.get("mitigation_hosts") or "all")
        patterns = [str(part) for part in pattern] if isinstance(pattern, list) else [str(pattern)]
        names = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=self._loader, templar=templar)
        matched, limit = names.run(patterns, variables), variables.get("ansible_limit")
        # A limit would leave localhost out too. One that is read from a file (@name) is left to Ansible.
        narrowed_twice = limit and "@" not in limit and pattern not in ("all", "localhost", "127.0.0.1")
        if narrowed_twice and set(matched).isdisjoint(names.run([limit], variables)):
            raise AnsibleError(f"mitigation_hosts is '{pattern}', which matches no host within --limit {limit}.")
        # The pattern's hosts may all be in other slices. The report after them fails if there were none at all.
        return patterns if matched or is_slice(variables) else ["localhost"]
