# SPDX-License-Identifier: GPL-3.0-or-later
"""The ways in which distributions set GRUB up."""

from typing import List, Optional

from .._errors import Refusal
from .._host import Host
from .bls import has_upstream_blscfg
from .files import Edits
from .grub import Grub
from .grub_location import ESPS
from .grub_menu import Menu
from .line_edit import LineEdit

_STOCK_CONFIG = 'load_env\nset default="${saved_entry}"\nblscfg\n'


class _ClassicGrub(Grub):
    """Its entries are written into grub.cfg: Debian and Ubuntu, SUSE, EL7, Amazon Linux 2 and others."""

    generator = ""
    preferred_variable = "GRUB_CMDLINE_LINUX_DEFAULT"

    @property
    def regenerates(self) -> bool:
        return bool(self.generator) and self.host.is_live

    def template_line(self) -> Optional[str]:
        from .grub_stores import full_line

        return full_line(self, " ".join(self._template_values()))

    def edits(self, change: LineEdit) -> Edits:
        from .grub_stores import edit_menu_entries

        template = self._edit_template(change)
        return template if self.regenerates else {**template, **edit_menu_entries(self, change)}

    def regenerated(self, line: str) -> Edits:
        from .grub_stores import generate_config, system_of

        if not self.regenerates:
            return {}
        edits = generate_config(self, self.generator)
        old, new = self.default_entry()._replace(line=line), self._chosen(self.menu("", edits))
        if system_of(self.host, old) != system_of(self.host, new):
            raise Refusal(
                f"The change was undone, because regenerating {self.config} would make the host boot "
                f"'{system_of(self.host, new)}' in place of '{system_of(self.host, old)}'. If that is wanted, run "
                f"'{self.generator} -o {self.config}' first; if not, name the present entry in GRUB_DEFAULT or undo "
                "the pending edit."
            )
        return edits

    def _template_values(self) -> List[str]:
        from .grub_defaults import evaluate_defaults, values_of

        return values_of(evaluate_defaults(self.host))

    def _edit_template(self, change: LineEdit) -> Edits:
        from .grub_stores import edit_defaults_file

        return edit_defaults_file(self, change, self.preferred_variable)

    def _store_refusals(self) -> List[str]:
        self._template_values()
        if not self.regenerates:
            return []
        if self.config.startswith(ESPS):
            return [
                f"{self.config} holds a whole menu where a pointer to /boot belongs, so updates never reach it. "
                "Reinstall GRUB to restore the pointer."
            ]
        if not self.host.which(self.generator):
            return [f"{self.generator} is needed to regenerate {self.config}. Install the package that has it."]
        return []


class GenericGrub(_ClassicGrub):
    """GRUB as its makers ship it, whose generator reads no drop-ins."""

    name = "grub-generic"
    usual_config = "/boot/grub/grub.cfg"
    generator = "grub-mkconfig"


class DebianGrub(GenericGrub):
    name = "grub-debian"
    booted_in_lab = True

    def _template_values(self) -> List[str]:
        from .drop_in import effective_values

        return effective_values(self.host)

    def _edit_template(self, change: LineEdit) -> Edits:
        from .drop_in import edit_drop_in
        from .grub_stores import changed_template

        return edit_drop_in(self.host, changed_template(self, change, self._template_values()))


class SuseGrub(_ClassicGrub):
    name = "grub-suse"
    generator = "grub2-mkconfig"


class RedHatGrub(_ClassicGrub):
    """No generator: it would discard what grubby has written into grub.cfg."""

    name = "grub-redhat"
    preferred_variable = "GRUB_CMDLINE_LINUX"
    names_before_numbers = True


class BlsGrub(Grub):
    """With Boot Loader Specification entries: EL8 to EL10, Fedora and Amazon Linux 2023."""

    name = "grub-bls"

    def __init__(self, host: Host, config: Optional[str]) -> None:
        super().__init__(host, config)
        self.names_before_numbers = not has_upstream_blscfg(host, self.folder())

    def menu(self, one_shot: str = "", drafts: Optional[Edits] = None) -> Menu:
        """A tree that was copied without a working grub.cfg is read as the stock one would read it."""
        config = self.host.read(self.config) or ""
        if not self.host.is_live and not ("bls" in config and ("load_env" in config or "default=" in config)):
            drafts = {**(drafts or {}), self.config: _STOCK_CONFIG}
        return super().menu(one_shot, drafts)

    def template_line(self) -> Optional[str]:
        from .grub_stores import bls_template

        return bls_template(self, with_hooks=True)

    def stored_template_line(self) -> Optional[str]:
        from .grub_stores import bls_template

        return bls_template(self, with_hooks=False)

    def edits(self, change: LineEdit) -> Edits:
        from .grub_stores import edit_bls_stores

        return edit_bls_stores(self, change)

    def stages(self, edits: Edits, line: str) -> List[Edits]:
        from .grub_stores import bls_stages

        return bls_stages(self, edits, line)

    def _store_refusals(self) -> List[str]:
        self.template_line()
        return []
