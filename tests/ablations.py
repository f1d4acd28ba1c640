"""Switches off each heuristic of strategy `plant` in turn, and checks that its test then fails.

python -m tests.ablations [NAME...]
"""

import multiprocessing
import os
import sys

import numpy as np
import pytest

PLANT, MODEL = "gainsafe.strategies.plant.", "gainsafe.identification."
NONE = np.zeros(0)

# What is set, what to, and words from the name of the test that needs it.
ABLATIONS = [
    (PLANT + "selection._PULL", 0.0, "within_the_next_ones_reach"),
    (PLANT + "selection.FRAGILE", np.inf, "start_that_rings_is_left"),
    (PLANT + "selection.SHORT_STEP", 3.0, "surprise_shortens"),
    (PLANT + "selection._NEARLY", np.inf, "fragile_trial_ends_nothing"),
    (PLANT + "optimising._LEAPS", np.zeros(1), "far_too_small"),
    (PLANT + "optimising._MANY", 99, "narrow_valley"),
    (PLANT + "optimising._BACK_OFF", NONE, "drawn_back"),
    (PLANT + "optimising._SET_OUT", NONE, "close_to_its_limit or narrow_valley or told_temperature"),
    (PLANT + "objective.NOISE_PRICE", 0.0, "bought_with_noise"),
    (PLANT + "objective._TIE_BREAK", 0.0, "flat_objective"),
    (PLANT + "objective._CLOSE", np.inf, "never_settle"),
    (PLANT + "objective._ACROSS_JUMPS", 1, "off_the_edge"),
    (PLANT + "objective._DOUBT", 0.0, "servo_is_tuned or steps_that_moved or tuned_notch"),
    (PLANT + "hidden_risk._STEEPNESS", 0.0, "holds_that_step_back"),
    (PLANT + "hidden_risk._MOST_CAUTION", 1.0, "holds_that_step_back"),
    (PLANT + "scenarios._RADII", (1e-3,), "too_slow_for_any_log"),
    (PLANT + "scenarios._CONTRADICTED", 0.0, "too_slowly_to_show"),
    (PLANT + "scenarios._FRESH", 0.0, "another_disturbance"),
    (PLANT + "scenarios.simple_plant", lambda posterior: None, "real_heater_gets"),
    (PLANT + "trial_metrics._CHATTER", np.inf, "noise_beyond_the_settling_band"),
    (PLANT + "residuals.Residual.correct", lambda self, points, draws, scatter: draws, "one_real_log"),
    (PLANT + "machine._SOUND", 0.0, "real_flight_predicts"),
    (PLANT + "machine._OPEN_LOOP", 2.0, "bent_sensor"),
    (PLANT + "first_gains.best_from_slower", lambda machine, values: None, "from_slower"),
    (PLANT + "first_gains._SEARCHES", 1, "looser_limit"),
    (PLANT + "trust.ROUGH", np.inf, "not_linear_gets"),
    (PLANT + "trust.NOT_LINEAR", np.inf, "mostly_unexplained"),
    (PLANT + "trust._EXCITED", -99.0, "no_excitation"),
    (PLANT + "proposing._LOST", np.inf, "too_unsure"),
    (PLANT + "proposing._MAX_FAILURES", 99, "two_failures"),
    (PLANT + "proposing._HELD_BACK", -np.inf, "asks_for_a_better_test"),
    (PLANT + "veto._RISK", 1.0, "told_temperature"),
    (PLANT + "veto._FAILURE_RISK", 1.0, "run_of_the_owners"),
    (PLANT + "veto._APART", 0.0, "workers_get_different"),
    (MODEL + "damped_mode._ANGLES", np.full(32, 9.0), "servo_is_tuned"),
    (MODEL + "resonance._WORTH_A_FIT", np.inf, "lightly_damped_mode"),
    (MODEL + "resonance._NOTCHED", 0.0, "tuned_notch"),
    (MODEL + "enriching._NONLINEAR", np.inf, "nonlinearity_is_named"),
    (MODEL + "enriching._MOVING", np.inf, "began_moving"),
    (MODEL + "fitting._ON_INPUTS", 0.0, "converged_at_the_start"),
    (MODEL + "evidence._LOAD", np.inf, "load_is_found"),
    (MODEL + "evidence.COUPLING", 0.0, "opposite_steps"),
    (MODEL + "posterior._UNSEEN_WIDENING", 1.15, "only_stepped_together"),
    (MODEL + "fitting.unrounded", lambda signal: (signal, 0.0), "staircase"),
    (MODEL + "resonance._MIMICKED", 0.0, "servo_is_tuned or first_step_on_a_servo"),
]


def run_without(path, value, words):
    pytest.MonkeyPatch().setattr(path, value)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    folders = ["tests/plant", "tests/identification", "tests/tuning/test_tune.py"]
    sys.exit(pytest.main(["-xq", "-p", "no:cacheprovider", *folders, "-k", words]))


def run(number):
    run_without(*ABLATIONS[number])


if __name__ == "__main__":
    unnoticed = 0
    for number, (path, _, _) in enumerate(ABLATIONS):
        if not sys.argv[1:] or path.endswith(tuple(sys.argv[1:])):
            (process := multiprocessing.Process(target=run, args=(number,))).start()
            process.join()
            noticed = process.exitcode == pytest.ExitCode.TESTS_FAILED
            unnoticed += not noticed
            print("noticed  " if noticed else "UNNOTICED", path, flush=True)
    sys.exit(unnoticed)
