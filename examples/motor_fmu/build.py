"""Compile the motor into motor.fmu in the current folder. Needs a C compiler and the extra `fmu`.

python build.py
gainsafe run motor.toml --fmu motor.fmu --name kp=pi.kp --name ki=pi.ki --trials 8
"""

import subprocess
import tempfile
import zipfile
from pathlib import Path

import fmpy

HERE = Path(__file__).parent


def build(target="motor.fmu", source=HERE / "motor.c"):
    headers = Path(fmpy.__file__).with_name("c-code")
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(target, "w") as fmu:
        library = Path(folder, f"motor{fmpy.sharedLibraryExtension}")
        subprocess.run(
            ["cc", "-shared", "-fPIC", f"-I{headers}", source, HERE / "unused.c", "-lm", "-o", library],
            check=True,
        )
        fmu.write(library, f"binaries/{fmpy.platform}/{library.name}")
        fmu.write(HERE / "modelDescription.xml", "modelDescription.xml")
    return target


if __name__ == "__main__":
    build()
