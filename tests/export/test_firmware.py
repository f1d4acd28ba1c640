"""Gains for printers and racing drones, and the types that ROS 2 takes from its files."""

import configparser

import pytest
import yaml

from gainsafe.export import ExportError, export_gains

KLIPPER = {"pid_Kp": 25.5, "pid_Ki": 1.25, "pid_Kd": 130.0}
PRINTER = """[extruder]
#pid_Kp: 22.2
pid_Ki: 1.08  ; by hand
[heater_bed]
pid_Kp: 54
[gcode_macro X]
gcode:
  pid_kp = 3

#*# <---------------------- SAVE_CONFIG ---------------------->
#*# [extruder]
#*# pid_kp = 21.527
#*# pid_ki = 1.063
#*# pid_kd = 108.982
""".replace("\n", "\r\n")


def test_a_new_klipper_file(tuned):
    export, config = export_gains(tuned(KLIPPER), format="klipper"), configparser.RawConfigParser()
    config.read_string(export.text)
    assert {name: config.getfloat("extruder", name) for name in KLIPPER} == KLIPPER
    assert "written for the extruder" in export.notes[-1]
    assert (
        "[heater_generic box]"
        in export_gains(tuned(KLIPPER), format="klipper", node="heater_generic box").text
    )
    with pytest.raises(ExportError, match="--name kp=extruder.pid_Kp"):
        export_gains(tuned({"kp": 0.1}), format="klipper")


def test_the_values_that_klipper_reads_are_the_ones_that_change(tuned, tmp_path):
    path = tmp_path / "printer.cfg"
    path.write_bytes(PRINTER.encode())
    with pytest.raises(ExportError, match="stands more than once"):
        export_gains(tuned(KLIPPER), path)
    export_gains(tuned(KLIPPER, loops=[{"setpoint": "extruder.target", "output": "extruder.temp"}]), path)
    expected = PRINTER.replace("21.527", "25.5").replace("1.08", "1.25").replace("108.982", "130.0")
    assert path.read_bytes() == expected.encode()


def test_marlin(tuned, tmp_path):
    study, path = tuned({"Kp": 22.5, "Ki": 0.00001, "Kd": 114.0}), tmp_path / "pid.gcode"
    for node, command in (("/**", "M301"), ("hotend1", "M301 E1"), ("bed", "M304")):
        lines = export_gains(study, format="marlin", node=node).text.splitlines()
        assert [line for line in lines if line[0] != ";"] == [f"{command} P22.5 I0.00001 D114.0"]
    path.write_text("M301 P1 I2 D3\nM304 P10.00 I0.02 D305.40 ; bed\n; M304 P9\n")
    export_gains(study, path, node="bed")
    assert path.read_text() == "M301 P1 I2 D3\nM304 P22.5 I0.00001 D114.0 ; bed\n; M304 P9\n"


def test_betaflight(tuned, tmp_path):
    study, path = tuned({"p_roll": 52, "d_roll": 38}, integer=("p_roll", "d_roll")), tmp_path / "diff.txt"
    assert export_gains(study, format="betaflight").text.endswith(
        "\nset p_roll = 52\nset d_roll = 38\nsave\n"
    )
    with pytest.raises(ExportError, match="whole numbers"):
        export_gains(tuned({"p_roll": 52.5}), format="betaflight")
    path.write_text("profile 0\nset p_roll = 45\nset d_roll = 30\nprofile 1\nset p_roll = 40\n")
    with pytest.raises(ExportError, match="profile0.p_roll on line 2, profile1.p_roll"):
        export_gains(study, path, format="betaflight")
    export_gains(study, path, format="betaflight", names={"p_roll": "profile0.p_roll"})
    assert path.read_text() == "profile 0\nset p_roll = 52\nset d_roll = 38\nprofile 1\nset p_roll = 40\n"


def test_ros_gains_stay_doubles(tuned, tmp_path):
    path = tmp_path / "arm.yaml"
    path.write_text("arm:\n  ros__parameters:\n    p: 15\n    k: [20, 200]\n    rate: 50\n    ids: [1, 2]\n")
    export_gains(tuned({"p": 20.0, "k0": 20.5}), path, names={"k0": "k.0"})
    values = yaml.safe_load(path.read_text())["arm"]["ros__parameters"]
    assert repr(values) == repr({"p": 20.0, "k": [20.5, 200.0], "rate": 50, "ids": [1, 2]})


def test_an_old_integral_is_never_left_beside_gains_that_have_none(tuned, tmp_path):
    path = tmp_path / "gains.json"
    path.write_text('{"kp": 1.0, "ti": 5.0}')
    with pytest.raises(ExportError, match="ti would keep its own"):
        export_gains(tuned({"kp": 2.0, "ki": 0.0}), path, form="standard")
