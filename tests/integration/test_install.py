# SPDX-License-Identifier: GPL-3.0-or-later
"""The collection as users get it: from a tarball, from a git URL, or as a clone."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.simulation.fleet import ENVIRONMENT, Fleet
from tests.support import playbooks
from tests.support.playbooks import PROGRAMS, ROOT

pytestmark = pytest.mark.xdist_group("install")

NAME = "specfleet.mitigations"
PLACE = "ansible_collections/specfleet/mitigations"
SHIPPED = {
    "awx",
    "changelogs",
    "docs",
    "hooks",
    "meta",
    "playbooks",
    "plugins",
    "policies",
    "prometheus",
    "roles",
    "schemas",
    "studies",
}
SHIPPED |= {"CHANGELOG.rst", "LICENSE", "README.md", "FILES.json", "MANIFEST.json"}
READY = {"mitigation_study": "smt", "mitigation_policy": "kernel-defaults"}


def call(*command, cwd, **env):
    """Standard output, of a command that must succeed."""
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "cwd": cwd}
    done = subprocess.run(command, env=playbooks.environment(**env), check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    # ansible-doc 2.22 warns about a collection inside ansible-core itself.
    assert [line for line in done.stderr.splitlines() if "WARNING" in line and "_protomatter" not in line] == []
    return done.stdout


def install(source, folder):
    call(PROGRAMS / "ansible-galaxy", "collection", "install", source, cwd=folder, ANSIBLE_COLLECTIONS_PATH=str(folder))
    return folder


def play(playbook, fleet, variables, collections, **env):
    """From the fleet's folder, where the report then lands."""
    output = call(
        *(PROGRAMS / "ansible-playbook", playbook, "-i", fleet.inventory, "-e", json.dumps(variables)),
        cwd=fleet.folder,
        ANSIBLE_COLLECTIONS_PATH=str(collections),
        **ENVIRONMENT | env,
    )
    (folder,) = (fleet.folder / "mitigation-reports").iterdir()
    assert output.partition("PLAY RECAP")[2].count(f"The report is {folder}") == 1, output
    return playbooks.Finished(0, output, folder)


def contents(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() or path.is_symlink()}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the tracked files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("clone") / "my clone"
    for name in call("git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    for arguments in (("init",), ("add", "."), (*author, "commit", "-m", "All")):
        call("git", *arguments, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)
    return folder


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    """Built in the checkout, among its caches and virtual environments."""
    folder = tmp_path_factory.mktemp("tarball")
    call(PROGRAMS / "ansible-galaxy", "collection", "build", "--output-path", folder, cwd=ROOT)
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def from_tarball(tarball, tmp_path_factory):
    return install(tarball, tmp_path_factory.mktemp("from-tarball"))


@pytest.fixture(scope="module")
def from_git(clone, tmp_path_factory):
    return install(f"git+{clone.as_uri()}", tmp_path_factory.mktemp("from-git"))


@pytest.mark.parametrize("source", ["from_tarball", "from_git"])
def test_an_installation_holds_the_product_and_nothing_else(source, request):
    folder = request.getfixturevalue(source) / PLACE
    files = contents(folder)

    assert {path.parts[0] for path in files} == SHIPPED
    assert [path for path in files if (folder / path).is_symlink() or "collections" in path.parts] == []
    assert [path for path in files if any(part.startswith(".") for part in path.parts)] == []


def test_the_tarball_has_no_links_or_caches(tarball):
    with tarfile.open(tarball) as archive:
        assert [item.name for item in archive if item.issym() or item.islnk() or "__pycache__" in item.name] == []


def test_an_experiment_runs_by_its_name_in_the_collection(from_tarball, tmp_path):
    fleet = Fleet(tmp_path, "a")
    variables = {"mitigation_reboot_ok": True, "mitigation_boots_per_profile": 1}

    done = play(f"{NAME}.mitigation_ab", fleet, variables, from_tarball)

    assert done.report["hosts"]["a"]["status"] == "measured" and len(fleet["a"].boots) == 4
    assert (done.folder / "report.html").stat().st_size


def test_ready_files_are_found_and_an_enabled_callback_reports_once(from_git, tmp_path):
    enabled = {"ANSIBLE_CALLBACKS_ENABLED": f"{NAME}.fleet_report"}

    done = play(f"{NAME}.mitigation_ab", Fleet(tmp_path, "a"), READY, from_git, **enabled)

    options = done.records(kind="run")[0]["options"]
    assert options["study"] and options["policy"]


def test_a_clone_with_a_space_in_its_name_runs_from_another_folder(clone, tmp_path):
    done = play(clone / "mitigation_ab.yml", Fleet(tmp_path, "a"), READY, tmp_path / "nothing installed")

    options = done.records(kind="run")[0]["options"]
    assert options["study"] and options["policy"]


def documentation(collections, kind, paths):
    names = sorted(f"{NAME}.{path.stem}" for path in paths)
    command = (PROGRAMS / "ansible-doc", "--json", "--type", kind, *names)
    found = json.loads(call(*command, cwd=collections, ANSIBLE_COLLECTIONS_PATH=str(collections)))
    assert names and sorted(found) == names
    return found


def undescribed(entries):
    missing = [name for name, entry in (entries or {}).items() if not entry.get("description")]
    for entry in (entries or {}).values():
        missing += undescribed(entry.get("suboptions") or entry.get("options") or entry.get("contains"))
    return missing


def test_every_plugin_is_documented(from_tarball):
    plugins = from_tarball / PLACE / "plugins"
    assert set(os.listdir(plugins / "action")) - {"__pycache__"} <= set(os.listdir(plugins / "modules"))
    public = set(os.listdir(plugins)) - {"action", "doc_fragments", "module_utils", "plugin_utils"}

    for folder in public:
        for name, page in documentation(
            from_tarball, folder.removesuffix("s"), (plugins / folder).glob("*.py")
        ).items():
            doc = page["doc"]
            assert doc["short_description"] and doc["description"] and doc["version_added"], name
            assert undescribed(doc.get("options")) + undescribed(page["return"]) == [], name
            assert folder == "callback" or yaml.safe_load(page["examples"]), name
            assert folder != "modules" or {"check_mode", "diff_mode"} <= set(doc["attributes"]), name


def test_every_role_and_its_variables_are_documented(from_tarball):
    roles = from_tarball / PLACE / "roles"

    for name, page in documentation(from_tarball, "role", roles.iterdir()).items():
        role = Path(roles, name.rpartition(".")[2])
        main = page["entry_points"]["main"]
        assert main["short_description"] and main["options"] and (role / "README.md").exists(), name
        assert undescribed(page["entry_points"]) == [], name
        for defaults in role.glob("defaults/*.yml"):
            assert set(yaml.safe_load(defaults.read_text())) <= set(main["options"]), name
