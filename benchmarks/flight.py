"""Time of one 30 s flight of the quadrotor: python benchmarks/flight.py"""

import statistics
import time

from gainsafe.plants.quadrotor import Mission, fly, fly_lqr, fly_mpc, step

MISSION = Mission(step(x=1, y=1, z=1, yaw=0.5, duration=30), sensor_noise=0.001, disturbance=0.001)
WEIGHTS = {"position": 1.0, "height": 3.0}


def main():
    print("| Controller | First flight, s | Then, ms | CPU time, ms |")
    print("| --- | --- | --- | --- |")
    for name, controller, values, count in [
        ("PID", fly, {}, 30),
        ("LQR", fly_lqr, WEIGHTS, 30),
        ("MPC", fly_mpc, WEIGHTS, 3),
    ]:
        wall, cpu = [], []
        for seed in range(count + 1):
            began = time.perf_counter(), time.process_time()
            controller(values, MISSION, seed=seed)
            wall.append(time.perf_counter() - began[0])
            cpu.append(time.process_time() - began[1])
        later = (f"{1e3 * statistics.median(times[1:]):.1f}" for times in (wall, cpu))
        print(f"| {name} | {wall[0]:.1f} |", " | ".join(later), "|")


if __name__ == "__main__":
    main()
