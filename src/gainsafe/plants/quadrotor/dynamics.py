"""A 100 g quadrotor: a rigid body on four blade-element rotors, with the constants of Tytler's QuadcopterSim.

The state is (u v w p q r roll pitch yaw x y z). Velocities and rates are in the body's axes
(forward, right, down); x points north, y east, and z is the height. Units are SI, and rotor speeds rpm.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

DT = 0.02
GRAVITY = 9.81
MASS = 0.1
INERTIA = np.array([0.00062, 0.00113, 0.9 * (0.00062 + 0.00113)])
RPM_LIMITS = (1000.0, 5000.0)
STATES = ("u", "v", "w", "p", "q", "r", "roll", "pitch", "yaw", "x", "y", "z")
ATTITUDE, POSITION = slice(6, 9), slice(9, 12)

_FORWARD = 0.114 * np.array([1.0, -1.0, 1.0, -1.0])
_RIGHT = 0.0825 * np.array([1.0, -1.0, -1.0, 1.0])
# The source has no yaw torque. Here a rotor's drag is its thrust times 10 mm, about what
# induced and profile power give at hover, and diagonal pairs spin the same way.
_DRAG_ARM = 0.01 * np.array([-1.0, -1.0, 1.0, 1.0])
ALLOCATION = np.array([np.ones(4), -_RIGHT, _FORWARD, _DRAG_ARM])  # rotor thrusts -> lift and three torques

_RADIUS, _BLADES, _CHORD, _LIFT_SLOPE, _DENSITY = 0.0762, 2, 0.0274, 5.7, 1.225
_INFLOW_ANGLE = math.atan(3 / (4.5 * math.pi))
_ROOT_PITCH, _TWIST = 2 * _INFLOW_ANGLE, -4 * _INFLOW_ANGLE / 3
_BLADE = _DENSITY * _LIFT_SLOPE * _BLADES * _CHORD * _RADIUS / 4
_DISC = 2 * _DENSITY * math.pi * _RADIUS**2
_STILL_PITCH = 2 / 3 * (_ROOT_PITCH + 0.75 * _TWIST)
_TIP_SPEED_PER_RPM = _RADIUS * math.pi / 30

# In still air both thrust formulas are quadratic in the tip speed, so hover has a closed form.
_STILL_INFLOW = (math.sqrt(_BLADE**2 + 4 * _DISC * _BLADE * _STILL_PITCH) - _BLADE) / (2 * _DISC)
STILL_THRUST_PER_RPM2 = _DISC * (_STILL_INFLOW * _TIP_SPEED_PER_RPM) ** 2
HOVER_THRUST = MASS * GRAVITY / 4
HOVER_RPM = math.sqrt(HOVER_THRUST / STILL_THRUST_PER_RPM2)


def rotor_thrust(forward: ArrayLike, right: ArrayLike, down: ArrayLike, rpm: ArrayLike) -> jax.Array:
    """Thrust in N at this air speed: where blade-element and momentum theory agree on the inflow."""
    tip = _TIP_SPEED_PER_RPM * jnp.asarray(rpm)
    edgewise = jnp.square(forward) + jnp.square(right)
    pitch_term = _STILL_PITCH * tip**2 + edgewise * (_ROOT_PITCH + _TWIST / 2)
    inflow = 0.09 * tip + jnp.maximum(down, 0.0)
    for _ in range(4):  # Newton steps
        through = down - inflow
        speed = jnp.sqrt(edgewise + through**2)
        residual = _BLADE * (through * tip + pitch_term) - _DISC * inflow * speed
        inflow += residual * speed / (_BLADE * tip * speed + _DISC * (speed**2 - inflow * through))
    return _BLADE * ((down - inflow) * tip + pitch_term)


def derivative(state: jax.Array, rpm: jax.Array, mass: ArrayLike = MASS) -> jax.Array:
    u, v, w, p, q, r = state[:6]
    sin_roll, sin_pitch, sin_yaw = jnp.sin(state[ATTITUDE])
    cos_roll, cos_pitch, cos_yaw = jnp.cos(state[ATTITUDE])
    thrust = rotor_thrust(u - r * _RIGHT, v + r * _FORWARD, w - q * _FORWARD + p * _RIGHT, rpm)
    lift, roll_torque, pitch_torque, yaw_torque = (ALLOCATION * thrust).sum(axis=1)
    ixx, iyy, izz = INERTIA
    turn = q * sin_roll + r * cos_roll
    # The body's velocity, turned back through roll and then pitch.
    side, sink = v * cos_roll - w * sin_roll, v * sin_roll + w * cos_roll
    ahead = u * cos_pitch + sink * sin_pitch
    return jnp.stack(
        [
            r * v - q * w - GRAVITY * sin_pitch,
            p * w - r * u + GRAVITY * sin_roll * cos_pitch,
            q * u - p * v + GRAVITY * cos_roll * cos_pitch - lift / mass,
            (roll_torque + (iyy - izz) * q * r) / ixx,
            (pitch_torque + (izz - ixx) * p * r) / iyy,
            (yaw_torque + (ixx - iyy) * p * q) / izz,
            p + turn * sin_pitch / cos_pitch,
            q * cos_roll - r * sin_roll,
            turn / cos_pitch,
            ahead * cos_yaw - side * sin_yaw,
            ahead * sin_yaw + side * cos_yaw,
            u * sin_pitch - sink * cos_pitch,
        ]
    )


def rotor_speeds(thrust: ArrayLike) -> jax.Array:
    """The speeds that give these thrusts in still air, within the motors' limits."""
    low, high = RPM_LIMITS
    return jnp.sqrt(jnp.clip(jnp.asarray(thrust) / STILL_THRUST_PER_RPM2, low**2, high**2))


def advance(state: jax.Array, rpm: jax.Array, mass: ArrayLike = MASS) -> jax.Array:
    """One Runge-Kutta step of DT. The stages are a loop, so that `derivative` is compiled once."""

    def stage(
        carry: tuple[jax.Array, jax.Array], weights: jax.Array
    ) -> tuple[tuple[jax.Array, jax.Array], None]:
        slope, total = carry
        slope = derivative(state + weights[0] * slope, rpm, mass)
        return (slope, total + weights[1] * slope), None

    tableau = DT * jnp.array([[0.0, 1 / 6], [0.5, 1 / 3], [0.5, 1 / 3], [1.0, 1 / 6]])
    return jax.lax.scan(stage, (jnp.zeros_like(state), state), tableau)[0][1]
