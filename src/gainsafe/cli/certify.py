"""`gainsafe certify`: gains with a certificate, for a problem in a Python file."""

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from gainsafe.cli.output import JsonFlag, print_json, progress_bar
from gainsafe.errors import GainsafeError


def command(
    file: Annotated[Path, typer.Argument(help="A Python file that sets `problem` to a Problem. It is run.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="Given to the file, in sys.argv.")] = None,
    risk: Annotated[float, typer.Option(help="The chance of failure to allow.")] = 0.01,
    beta: Annotated[float, typer.Option(help="The chance that the certificate itself is wrong.")] = 1e-9,
    seed: Annotated[int | None, typer.Option(help="By default 0, or a new one for --recheck.")] = None,
    guarantee: Annotated[
        str, typer.Option(help="Or lyapunov_decrease_share: the paper's, which does not bound the error.")
    ] = "tracking_error",
    method: Annotated[str, typer.Option(help="Or classic: the paper's Algorithm 2.")] = "tight",
    out: Annotated[Path | None, typer.Option(help="Save the certificate to this JSON file.")] = None,
    export_c: Annotated[
        Path | None, typer.Option(help="If it certifies, write the whole controller to this C file.")
    ] = None,
    recheck: Annotated[
        Path | None, typer.Option(help="Check this saved certificate on fresh rollouts, at its own risk.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Compute low gains from dynamics data, with a certificate. Exits 1 if it cannot certify."""
    from gainsafe import certification

    taken = [file.resolve()]
    for what, path in (("certificate", out), ("controller", export_c)):
        if path is not None and (path.is_dir() or not path.parent.is_dir() or path.resolve() in taken):
            raise GainsafeError(
                f"Cannot save the {what} as {path}. Name a file of its own, in a folder that exists."
            )
        taken += [other.resolve() for other in (path, recheck) if other]
    if export_c is not None and guarantee != "tracking_error":
        raise GainsafeError("Only a bound on the tracking error can be exported. Leave out --guarantee.")
    saved = None if recheck is None else certification.Certificate.load(recheck)
    options: dict[str, Any] = {"risk": risk, "beta": beta, "guarantee": guarantee, "method": method}
    with redirect_stdout(sys.stderr), progress_bar("Certifying") as progress:
        problem = _problem(file, arguments or [])
        if saved:
            certificate = certification.recheck(saved, problem, seed=seed)
        else:
            certificate = certification.certify(problem, seed=seed or 0, progress=progress, **options)
    if out is not None:
        certificate.save(out)
    if export_c is not None and certificate.certified:
        certification.export_c(certificate, problem, export_c)
    if json:
        print_json({"theta": certificate.theta, **certificate.as_dict()})
    else:
        print(certificate)
    raise typer.Exit(0 if certificate.certified else 1)


def _problem(file: Path, arguments: list[str]) -> Any:
    """The `problem` that a file sets. It runs with its folder on the path, but not as __main__."""
    import jax

    if not file.is_file():
        raise GainsafeError(f"There is no file {file}. Give a Python file that sets `problem`.")
    before = sys.argv, sys.path
    sys.argv, sys.path = [str(file), *arguments], [str(file.resolve().parent), *sys.path]
    try:
        with jax.enable_x64(True):
            names = runpy.run_path(str(file))
    except GainsafeError:
        raise
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise GainsafeError(f"{place}: {type(error).__name__}: {error}. Correct the file.") from error
    finally:
        sys.argv, sys.path = before
    if "problem" not in names:
        raise GainsafeError(f"{file} does not set `problem`. End it with: problem = Problem(...)")
    return names["problem"]
