# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import kexec_image
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

# Only lab guests make that system call.
kexec_image._kexec_file_load = lambda *_: pytest.fail("A test reached the real kexec.")
