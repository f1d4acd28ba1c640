"""A simulated quadrotor, flown by six PID loops, an LQR or a constrained MPC. It loads JAX."""

from gainsafe.plants.quadrotor.cascade import CASCADE_GAINS, cascade_loops, fly_cascade
from gainsafe.plants.quadrotor.flight import Flight
from gainsafe.plants.quadrotor.lqr import START_WEIGHTS, fly_lqr, lqr_tables
from gainsafe.plants.quadrotor.mission import Mission, figure_eight, step
from gainsafe.plants.quadrotor.mpc import fly_mpc
from gainsafe.plants.quadrotor.pid import AXES, START_GAINS, fly, loop_table

__all__ = [
    "AXES",
    "CASCADE_GAINS",
    "START_GAINS",
    "START_WEIGHTS",
    "Flight",
    "Mission",
    "cascade_loops",
    "figure_eight",
    "fly",
    "fly_cascade",
    "fly_lqr",
    "fly_mpc",
    "loop_table",
    "lqr_tables",
    "step",
]
