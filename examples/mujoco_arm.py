"""Tune the six PID gains of a two-link arm in MuJoCo, from each trial's log.

    pip install mujoco
    python examples/mujoco_arm.py

gainsafe is told nothing of the arm or of its controller, so it uses strategy `scores`.
"""

from collections import deque

import mujoco
import numpy as np

import gainsafe as gs

ARM = """
<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <default><joint axis="0 1 0" damping="0.3" armature="0.02"/><geom type="capsule" size="0.03"/></default>
  <worldbody>
    <body>
      <joint name="shoulder"/><geom fromto="0 0 0 0 0 -0.4" mass="1.5"/>
      <body pos="0 0 -0.4"><joint name="elbow"/><geom fromto="0 0 0 0 0 -0.3" mass="1"/></body>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder" ctrlrange="-30 30"/><motor joint="elbow" ctrlrange="-10 10"/></actuator>
</mujoco>
"""
JOINTS = ("shoulder", "elbow")
TARGET = np.array([0.7, 0.5])  # rad
START = {"shoulder": (8.0, 8.0, 4.0), "elbow": (2.0, 2.0, 0.6)}
DT, SAMPLES, REST = 0.01, 400, 20
SPEC = {
    "minimize": "iae",
    "parameters": {
        f"{joint}_{term}": {"start": gain, "low": gain / 10, "high": gain * 30}
        for joint in JOINTS
        for term, gain in zip(("kp", "ki", "kd"), START[joint], strict=True)
    },
    "limits": {"overshoot": {"max": 20}, "iae": {"max_ratio": 1.5}},
    "loops": [{"name": joint, "setpoint": f"{joint}_target", "output": joint} for joint in JOINTS],
}


def step_test(model, gains, rng):
    """Both joints step at once, with encoder noise and 20 ms of delay. None if the simulation blew up."""
    kp, ki, kd = (np.array([gains[f"{joint}_{term}"] for joint in JOINTS]) for term in ("kp", "ki", "kd"))
    data, integral, torques = mujoco.MjData(model), np.zeros(2), deque([np.zeros(2)] * 2)
    targets = np.outer(np.arange(SAMPLES) >= REST, TARGET)
    angles = rng.normal(0, 0.001, targets.shape)
    for target, angle in zip(targets, angles, strict=True):
        angle += data.qpos
        integral += (target - angle) * DT
        torques.append(kp * (target - angle) + ki * integral - kd * data.qvel)
        data.ctrl = torques.popleft()
        mujoco.mj_step(model, data, nstep=2)
    # After a blow-up MuJoCo resets its state and goes on, so the log could look fine.
    if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
        return None
    log = {"time": DT * np.arange(SAMPLES)}
    for index, joint in enumerate(JOINTS):
        log |= {f"{joint}_target": targets[:, index], joint: angles[:, index]}
    return log


def tune(trials=40, seed=0):
    model, rng = mujoco.MjModel.from_xml_string(ARM), np.random.default_rng(seed)
    study = gs.Study.create(SPEC | {"seed": seed})
    for _ in range(trials):
        trial = study.ask()
        log = step_test(model, trial.params, rng)
        study.tell(trial, log=log, aborted=log is None)
    return study


if __name__ == "__main__":
    study = tune()
    start, best = study.trials[0], study.best()
    unsafe = sum(trial.state != "done" for trial in study.trials)
    print(f"IAE {start.metrics['iae']:.3f} -> {best.metrics['iae']:.3f} rad s in trial {best.number}")
    print(f"{unsafe} of {len(study.trials)} trials were unsafe")
    print({name: round(gain, 2) for name, gain in best.params.items()})
