"""check_platform.py agrees with the pins, and make runs it before it installs anything."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
CHECK = runpy.run_path(str(ROOT / "check_platform.py"))


def test_a_python_passes_if_every_pin_accepts_it(monkeypatch):
    pins = {line.split("==")[0] for line in (ROOT / "constraints.txt").read_text().splitlines()[1:]}
    asked = [each.metadata.get("Requires-Python", "") for name in pins for each in metadata.distributions(name=name)]
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    asked.append(">=" + (ROOT / ".python-version").read_text().strip())
    for version in ["3.11.5", "3.13.0", "3.14.0", "3.14.1", "3.14.2", "3.15.0"]:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "version_info", CHECK["numbers"](version))
            fits = CHECK["python_fits"]()
        assert fits == all(version in SpecifierSet(each) for each in asked) == (version in SpecifierSet(ours)), version


@pytest.mark.parametrize(
    ("system", "machine", "release", "fits"),
    [
        ("Linux", "aarch64", "2.31", True),
        ("Linux", "x86_64", "2.28", False),
        ("Linux", "x86_64", "", False),
        ("Darwin", "arm64", "14.0", True),
        ("Darwin", "arm64", "13.6.1", False),
        ("Darwin", "x86_64", "15.1", False),
        ("Windows", "amd64", "", True),
        ("Windows", "arm64", "", False),
    ],
)
def test_a_system_passes_if_it_has_wheels(monkeypatch, system, machine, release, fits):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc" if release else "", release))
    monkeypatch.setattr(platform, "mac_ver", lambda: (release, (), machine))
    monkeypatch.setattr(sysconfig, "get_platform", lambda: f"win-{machine}")
    assert CHECK["system_fits"]() == fits


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_stops_before_it_installs_anything(tmp_path):
    for name in ("Makefile", "check_platform.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    old = tmp_path / "old.py"  # a Python that claims to be 3.11.2, and can only run a script
    old.write_text("import runpy, sys; sys.version_info = (3, 11, 2); runpy.run_path(sys.argv[1], None, '__main__')")
    made = subprocess.run(["make", "install", f"PYTHON={sys.executable} {old}"], cwd=tmp_path, capture_output=True)
    assert made.returncode and b"CPython 3.14" in made.stderr and b"Downloading" not in made.stdout


def test_a_jax_that_the_search_engine_starts_leaves_the_gpus_memory_alone(tmp_path):
    (tmp_path / "jax.py").write_text("import os; print(os.environ.get('XLA_PYTHON_CLIENT_PREALLOCATE'))")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("XLA_")}
    said = subprocess.check_output([sys.executable, "-c", "import shelflab.optagent"], cwd=tmp_path, env=clean)
    assert set(said.split()) == {b"false"}
