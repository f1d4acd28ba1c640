"""A stand-in for a heater's microcontroller, on a pseudo-terminal (Linux and macOS).

Each command is one line and gets one line back:

    GAINS kp ki    OK
    SET degrees    OK
    SETTLE         OK, once the temperature rests at the set-point
    READ           seconds,set-point,degrees,power in percent; one sample a second
"""

import os
import random
import threading
import tty
from contextlib import contextmanager, suppress

from gainsafe.controllers import Pid

AMBIENT, DEGREES_PER_PERCENT = 21.0, 0.7
BLOCK_LAG, SENSOR_LAG = 60.0, 12.0  # seconds


class Firmware:
    def __init__(self):
        self.noise = random.Random(0)
        self.seconds, self.setpoint = 0, AMBIENT

    def answer(self, command, *numbers):
        if command == "GAINS":
            self.law = Pid(dt=1.0, input_limits=(0, 100)).law(
                dict(zip(("kp", "ki"), map(float, numbers), strict=True))
            )
        elif command == "SET":
            self.setpoint = float(numbers[0])
        elif command == "SETTLE":
            self.block = self.sensor = self.setpoint
            self.state = self.law.rest(
                self.setpoint, self.setpoint, (self.setpoint - AMBIENT) / DEGREES_PER_PERCENT
            )
        elif command == "READ":
            return self.sample()
        return "OK"

    def sample(self):
        reading = self.sensor + self.noise.gauss(0, 0.02)
        self.state, power = self.law.step(self.state, self.setpoint, reading)
        self.sensor += (self.block - self.sensor) / SENSOR_LAG
        self.block += (AMBIENT + DEGREES_PER_PERCENT * power - self.block) / BLOCK_LAG
        self.seconds += 1
        return f"{self.seconds},{self.setpoint},{reading:.3f},{power:.2f}"


@contextmanager
def simulated_heater():
    """Yields the name of a serial port with a heater behind it."""
    board, host = os.openpty()
    tty.setraw(host)

    def serve(firmware):
        with os.fdopen(board) as lines, suppress(OSError):  # reading fails once the host's end is closed
            for line in lines:
                os.write(board, f"{firmware.answer(*line.split())}\n".encode())

    threading.Thread(target=serve, args=[Firmware()], daemon=True).start()
    try:
        yield os.ttyname(host)
    finally:
        os.close(host)
