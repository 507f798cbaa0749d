#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: haproxy_server
short_description: Take a server out of HAProxy and put it back as it was, with no request lost
version_added: 2.0.0
description:
  - The steps of the ready hook C(haproxy), on HAProxy's admin socket. Each change is read back.
  - It can read a server's state without changing it, and gives a server traffic only after its health check has passed.
author: specfleet.mitigations maintainers (@specfleet)
options:
  socket:
    description: The path of a C(stats socket) with C(level admin).
    type: path
    required: true
  server:
    description: The server's name in HAProxy's configuration.
    type: str
    required: true
  backends:
    description: By default every backend that has the server.
    type: list
    elements: str
    default: []
  step:
    description:
      - V(read) changes nothing.
      - V(drain) stops new traffic.
      - V(disable) waits for the server's connections to end, and then puts it in maintenance.
      - V(restore) gives it the state in O(before).
    type: str
    choices: [read, drain, disable, restore]
    default: read
  min_servers:
    description: V(drain) is refused if it would leave a backend with fewer working servers than this.
    type: int
    default: 1
  before:
    description: For V(restore), what V(read) returned as RV(states).
    type: dict
    default: {}
  seconds:
    description: How long to wait for connections to end, or for the health check to pass.
    type: int
    default: 300
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: none
  diff_mode:
    description: Can show what it changes.
    support: none
"""

EXAMPLES = r"""
- name: Read the server's state in each backend
  specfleet.mitigations.haproxy_server:
    socket: /run/haproxy/admin.sock
    server: web1
  delegate_to: lb1
"""

RETURN = r"""
states:
  description: By backend, the state before this step. It is V(ready), V(drain) or V(maint), or V(down) for a server
    that is ready but fails its health check.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import MitigationError
from ..module_utils._haproxy import Server


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "socket": {"type": "path", "required": True},
            "server": {"type": "str", "required": True},
            "backends": {"type": "list", "elements": "str", "default": []},
            "step": {"type": "str", "choices": ["read", "drain", "disable", "restore"], "default": "read"},
            "min_servers": {"type": "int", "default": 1},
            "before": {"type": "dict", "default": {}},
            "seconds": {"type": "int", "default": 300},
        }
    )
    options = module.params
    server = Server(options["socket"], options["server"], list(options["before"]) or options["backends"])
    try:
        states = server.states()
        if options["step"] == "drain":
            server.drain(options["min_servers"])
        elif options["step"] == "disable":
            server.disable(options["seconds"])
        elif options["step"] == "restore":
            server.restore(options["before"], options["seconds"])
    except MitigationError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=server.changed, states=states)


if __name__ == "__main__":
    main()
