"""What a test in manual mode shows by not running away."""

from gainsafe.controllers import Pid
from gainsafe.identification.learning import DETAILS, learn
from gainsafe.strategies.evidence import Observation
from gainsafe.strategies.plant.machine import Machine
from gainsafe.strategies.plant.subsystem import Subsystem

_OFF = 1e-20  # stands for a gain of zero, which a band or an integral time cannot express
_MOST = 0.8  # of the posterior must be stable in open loop; with less, the plant may really not be


def refit_as_stable(machine: Machine) -> bool:
    """Gives the machine its coarsest model, in scenarios that are stable with every PID off, if most are.

    A fine model can mimic a small nonlinearity with unstable modes that the input hardly moves, and no gains
    pass on those. A safe trial rules them out, and a test in manual mode is a safe trial with no gains.
    """
    names = machine.space.names
    off: dict[str, float] = {}
    for pid in (loop.controller for loop in machine.wiring.loops if isinstance(loop.controller, Pid)):
        off |= {name: float(x) for name, x in pid.params_for(_OFF, _OFF**2, _OFF**2, names).items()}
    if off.keys() != set(names):
        return False
    seen, seed = [Observation(0, off, safe=True)], (machine.evidence.seed,)
    posteriors = learn([run.experiment for run in machine.runs.runs], machine.runs.roles, DETAILS[-1])
    kept = [Subsystem(one, machine.runs, machine.wiring, machine.space, seen, seed) for one in posteriors]
    if min(one.scenarios.plausible for one in kept) < _MOST:
        return False
    machine.subsystems = kept
    return True
