"""Use an installed corrflow as a newcomer would.

The arguments are `base` and the checkout that it came from, or `gui` once that extra is added.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


def corrflow(*arguments, status=0, **variables):
    command = [Path(sys.executable).with_name("corrflow"), *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, f"corrflow {' '.join(arguments)}: {done.stderr}"
    return done.stderr if status else done.stdout


def without_extras(checkout):
    assert '".[gui]"' in corrflow("gui", status=2)
    examples = json.loads(corrflow("examples", "--json"))
    assert len(examples) == len(
        [*checkout.glob("flowgraphs/*.yaml"), *checkout.glob("flowgraphs/papers/*")]
    )
    assert all(Path(example["path"]).is_relative_to(sys.prefix) for example in examples)
    assert "correntropy_matched_filter" in corrflow("schema")
    corrflow("run", "pulses-in-noise")
    corrflow("sweep", "pulses-in-noise", "--vary", "alpha=1,2", "--trials=1", "--out=.")
    assert Path("pulses.png").exists() and Path("sweep.png").exists()


def without_system_libraries():
    """Empty files hide Qt's system libraries from Linux's loader."""
    (hidden := Path("hidden").absolute()).mkdir()
    for library in "libEGL.so.1", "libGL.so.1", "libglib-2.0.so.0", "libfontconfig.so.1":
        (hidden / library).touch()
    server = {"LD_LIBRARY_PATH": str(hidden), "QT_QPA_PLATFORM": "offscreen"}
    assert "cannot load Qt" in corrflow("gui", status=1, **server)


def with_the_editor():
    from PyQt6.QtCore import QDeadlineTimer
    from PyQt6.QtTest import QTest
    from PyQt6.QtWidgets import QApplication

    from corrflow.flowgraphs import examples
    from corrflow.gui.app import open_window, start_processes

    application = QApplication(["corrflow", "-platform", "offscreen"])
    window = open_window(*start_processes(), examples()["pulses-in-noise"], Path(), Path("state"))
    deadline = QDeadlineTimer(120_000)
    while not (window.tab.document.is_checked or deadline.hasExpired()):
        QTest.qWait(20)
    assert window.tab.document.is_checked and application.topLevelWindows()
    assert window.close()
    window.library.close()


if __name__ == "__main__":
    if sys.argv[1] == "base":
        without_extras(Path(sys.argv[2]))
    else:
        without_system_libraries()
        with_the_editor()
    print(f"The {sys.argv[1]} install works.")
