"""Say, before anything is downloaded, whether the versions in constraints.txt can be installed on this computer.

It needs only the standard library, and runs on Pythons that are too old for shelflab.
"""

import platform
import sys
import sysconfig

PYTHONS = "CPython 3.14, except 3.14.1 and free-threaded builds"
SYSTEMS = "Linux with glibc 2.31 or later (x86-64 or Arm), macOS 14 or later on Apple silicon, or Windows on x86-64"


def numbers(version: str) -> tuple:
    return tuple(int(part) for part in version.split(".") if part.isdigit())


def python_fits() -> bool:
    """gepa and torch set the upper limit, and networkx and safetensors the exceptions."""
    version = tuple(sys.version_info[:3])
    usual = platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
    return usual and (3, 14) <= version < (3, 15) and version != (3, 14, 1)


def system_fits() -> bool:
    """llguidance sets the version of glibc, and torch the rest."""
    if sys.maxsize < 2**32:
        return False
    if platform.system() == "Linux":
        library, version = platform.libc_ver()
        return platform.machine() in ("x86_64", "aarch64") and library == "glibc" and numbers(version) >= (2, 31)
    if platform.system() == "Darwin":
        return platform.machine() == "arm64" and numbers(platform.mac_ver()[0]) >= (14,)
    return sysconfig.get_platform() == "win-amd64"


def problem() -> str:
    if not system_fits():
        return f"shelflab's packages need a 64-bit Python on {SYSTEMS}. This is {platform.platform()}."
    if not python_fits():
        return (
            f"shelflab's packages need {PYTHONS}. {sys.executable} is {platform.python_version()}. "
            "Choose another, as in make PYTHON=/path/to/python3.14, after removing .venv if there is one."
        )
    return ""


if __name__ == "__main__":
    sys.exit(problem() or None)
