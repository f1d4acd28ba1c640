"""The simulated systems that the demos tune: a quadrotor, a two-link arm and an oscillator."""
