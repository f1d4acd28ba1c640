"""Tune a heater whose firmware runs the PID, over a serial line. Needs pyserial.

python examples/serial_heater.py                 a simulated heater on a pseudo-terminal
python examples/serial_heater.py /dev/ttyACM0    yours; heater_firmware.py gives the protocol
"""

import sys
from contextlib import nullcontext

import serial
from heater_firmware import simulated_heater

import gainsafe as gs

SPEC = {
    "minimize": "iae",
    "parameters": {
        "kp": {"start": 2.0, "low": 0.2, "high": 60},
        "ki": {"start": 0.04, "low": 0.004, "high": 4},
    },
    "limits": {"overshoot": {"max": 15}},
    "loops": [{"pid": {"dt": 1.0, "input_limits": [0, 100]}}],
}


class Heater:
    def __init__(self, line):
        self.line = line

    def send(self, command):
        self.line.write(f"{command}\n".encode())
        reply = self.line.readline()
        if not reply.endswith(b"\n"):
            raise gs.RigFault(f"The heater did not answer {command!r}.")
        return reply.decode()

    def hold(self, gains):
        """The restore step too: these gains, at the resting temperature."""
        self.send(f"GAINS {gains['kp']} {gains['ki']}")
        self.send("SET 40")

    def step_test(self, gains):
        guard = gs.runners.Guard(step=5, max_overshoot=40, output_limits=(15, 60))
        self.hold(gains)
        self.send("SETTLE")
        for second in range(250):
            if second == 20:
                self.send("SET 45")
            if guard.check(*map(float, self.send("READ").split(","))):
                break
        return guard.outcome()


def main(port=None, trials=8):
    with (
        nullcontext(port) if port else simulated_heater() as device,
        serial.Serial(device, 115200, timeout=60) as line,
    ):
        heater = Heater(line)
        study = gs.Study.create(SPEC)
        best = study.run(heater.step_test, trials=trials, timeout=1200, restore=heater.hold).best
        heater.hold(best.params)
    print(f"IAE {study.trials[0].metrics['iae']:.0f} -> {best.metrics['iae']:.0f} with {best.params}")
    return study


if __name__ == "__main__":
    main(*sys.argv[1:2])
