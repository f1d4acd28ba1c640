"""ROS 2 bags, written by rosbags."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import gainsafe as gs
from gainsafe.errors import ClockError, LogError
from gainsafe.logs import read_table

STORE = get_typestore(Stores.ROS2_HUMBLE)
STORE.register(
    get_types_from_msg("float64 x", "own/msg/Unknown")
    | get_types_from_msg(
        "std_msgs/Header header\nstring[] joint_names\n"
        + "".join(
            f"trajectory_msgs/JointTrajectoryPoint {name}\n" for name in ("desired", "actual", "error")
        ),
        "control_msgs/msg/JointTrajectoryControllerState",
    )
)
NONE = np.empty(0)
LOOP = ("/command.data", "/joint_states.position[elbow]")


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def stamp(seconds):
    return make("builtin_interfaces/Time", *divmod(round(seconds * 1e9), 10**9))


def joints(seconds, **positions):
    header = make("std_msgs/Header", stamp(seconds), "")
    return make(
        "sensor_msgs/JointState", header, list(positions), np.array([*positions.values()]), NONE, NONE
    )


def event(seconds, node, value, name="kp", new=False):
    arrays = NONE.astype("u1"), NONE.astype(bool), NONE.astype("i8"), NONE, []
    gain = [
        make(
            "rcl_interfaces/Parameter",
            name,
            make("rcl_interfaces/ParameterValue", 3, False, 0, value, "", *arrays),
        )
    ]
    lists = (gain, [], []) if new else ([], gain, [])
    return "/parameter_events", seconds, make("rcl_interfaces/ParameterEvent", stamp(0), node, *lists)


@pytest.fixture
def bag(tmp_path):
    def write(messages, storage=StoragePlugin.MCAP, pace=1.0):
        path = tmp_path / f"bag{len(list(tmp_path.iterdir()))}"
        with Writer(path, version=9, storage_plugin=storage) as writer:
            kinds = {topic: message.__msgtype__ for topic, _, message in messages}
            links = {
                topic: writer.add_connection(topic, kind, typestore=STORE) for topic, kind in kinds.items()
            }
            for topic, t, message in sorted(messages, key=lambda entry: entry[1]):
                arrival = 1_700_000_000 * 10**9 + round(t / pace * 1e9)
                writer.write(links[topic], arrival, STORE.serialize_cdr(message, kinds[topic]))
        return path

    return write


@pytest.fixture
def loop(run):
    def loop(own_time=lambda t: 100 + t):
        return [
            *(("/command", t, make("std_msgs/Float64", level)) for t, level in ((0, 900.0), (0.9, 1200.0))),
            *(
                ("/joint_states", t, joints(own_time(t), wrist=0.0, elbow=y))
                for t, y in zip(run["time"], run["output"], strict=True)
            ),
        ]

    return loop


def assert_run(log, run):
    for name in ("time", "setpoint", "output"):
        np.testing.assert_allclose(getattr(log, name), run[name], atol=1e-6)


def test_a_folder_or_its_file_and_joints_by_name_or_position(bag, loop, run, read):
    path = bag(loop(own_time=lambda t: 0))  # stamps that nobody set
    assert_run(read(path, *LOOP), run)
    assert_run(read(path / f"{path.name}.mcap", LOOP[0], "/joint_states.position[1]"), run)


def test_half_real_time_is_read_by_its_own_stamps(bag, loop, run, read):
    assert_run(read(bag(loop(), pace=0.5), *LOOP), run)


def test_a_simulator_that_restarts_is_refused(bag, loop, read):
    with pytest.raises(ClockError):
        read(bag(loop(own_time=lambda t: 100 + t % 10)), *LOOP)


def test_two_publishers_on_one_topic(bag, loop, run, read):
    gripper = [("/joint_states", t + 0.1, joints(100.05 + t, left=7.0, right=8.0)) for t in run["time"]]
    path = bag(loop() + gripper)
    assert_run(read(path, *LOOP), run)
    with pytest.raises(LogError, match=r"position\[elbow\]"):
        read(path, LOOP[0], "/joint_states.position[1]")


def test_a_bag_with_no_definitions(bag, run, read):
    def state(t, r, y):
        wait = make("builtin_interfaces/Duration", 0, 0)
        points = [
            make("trajectory_msgs/JointTrajectoryPoint", np.array([x]), NONE, NONE, NONE, wait)
            for x in (r, y, r - y)
        ]
        header = make("std_msgs/Header", stamp(5 + t), "")
        return (
            "/arm/state",
            t,
            make("control_msgs/JointTrajectoryControllerState", header, ["elbow"], *points),
        )

    states = [state(*row[:3]) for row in zip(*run.values(), strict=True)]
    path = bag(
        [*states, ("/own", 0, make("own/Unknown", 1.0)), event(7, "/gripper", 9.0)], StoragePlugin.SQLITE3
    )
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as db, db:  # as Humble writes it
        db.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    log = read(path, "/arm/state.desired.positions[elbow]", "/arm/state.actual.positions[0]")
    assert_run(log, run)
    assert "/own (own/msg/Unknown)" in log.notes[0]


def test_one_late_event_is_a_change_part_way(bag, loop, check):
    path = bag([*loop(), event(14.6, "/pid", 2.0)])
    with pytest.raises(LogError, match="changes part-way .* unrecorded value to 2 at 14.6 s"):
        check(path, {"kp": 2}, *LOOP)
    with pytest.raises(LogError, match="only after the window"):
        check(path, {"kp": 2}, *LOOP, window=(0, 14))


def test_a_gain_set_before_the_step_is_the_runs(bag, loop, check, read):
    path = bag([*loop(), event(0.3, "/pid", 2.5, "gains.arm.p")])
    assert read(path, *LOOP).time[0] == pytest.approx(0.5)
    named = {"recorded_gains": {"kp": "gains.arm.p"}}
    assert "confirms" in check(path, {"kp": 2.5}, *LOOP, **named)
    with pytest.raises(LogError, match="gains.arm.p = 2.5, but the trial has kp = 2.6"):
        check(path, {"kp": 2.6}, *LOOP, **named)


def test_another_nodes_gain_is_not_this_loops(bag, loop, check):
    path = bag([*loop(), event(0, "/pid", 2.0, new=True), event(7, "/camera", 9.0)])
    assert "confirms" not in check(path, {"kp": 2}, *LOOP)
    assert "confirms the gains: /pid:kp = 2" in check(path, {"kp": 2}, *LOOP, node="pid")
    with pytest.raises(LogError, match="/pid:kp = 2, but the trial has kp = 9"):
        check(path, {"kp": 9}, *LOOP)
    assert list(read_table(path).parameters) == ["/pid:kp", "/camera:kp"]

    renamed = [(topic.replace("/command", "/pid/command"), *rest) for topic, *rest in loop()]
    path = bag([*renamed, event(0, "/pid", 2.0, new=True), event(0, "/camera", 9.0, new=True)])
    with pytest.raises(LogError, match="/pid:kp = 2"):
        check(path, {"kp": 9}, "/pid/command.data", LOOP[1])


def test_a_study_takes_a_gain_that_was_set_before_the_step(bag, loop):
    loops = [{"setpoint": LOOP[0], "output": LOOP[1]}]
    spec = {"minimize": "iae", "parameters": {"kp": {"start": 2, "low": 1, "high": 9}}, "loops": loops}
    trial = gs.Study.create(spec).add({"kp": 2}, log=bag([*loop(), event(0.3, "/pid", 2.0)]))
    assert "The log confirms the gains: /pid:kp = 2." in trial.notes
