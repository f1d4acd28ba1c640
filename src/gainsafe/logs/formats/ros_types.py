"""Decodes a bag's messages, one type at a time, so that one unknown type costs only its own topics."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from gainsafe.errors import import_extra

_HEADER = "std_msgs/Header header"


def _fields(kind: str, names: str) -> list[str]:
    return [f"{kind} {name}" for name in names.split()]


def _trajectory_state(points: str) -> list[str]:
    return [
        _HEADER,
        "string[] joint_names",
        *_fields("trajectory_msgs/JointTrajectoryPoint", points),
        "string[] multi_dof_joint_names",
        *_fields("trajectory_msgs/MultiDOFJointTrajectoryPoint", re.sub(r"\b(?=\w)", "multi_dof_", points)),
    ]


# Until Iron a bag holds no definitions. These are the fields of Humble's control_msgs, in order.
_CONTROL_MSGS = {
    "JointTrajectoryControllerState": _trajectory_state("reference feedback error output desired actual"),
    "JointControllerState": [
        _HEADER,
        *_fields(
            "float64", "set_point process_value process_value_dot error time_step command p i d i_clamp"
        ),
        "bool antiwindup",
    ],
    "PidState": [
        _HEADER,
        "builtin_interfaces/Duration timestep",
        *_fields(
            "float64", "error error_dot p_error i_error d_error p_term i_term d_term i_max i_min output"
        ),
    ],
    "SingleDOFState": [
        "string name",
        *_fields("float64", "reference feedback feedback_dot error error_dot time_step output"),
    ],
    "SingleDOFStateStamped": [_HEADER, "SingleDOFState state"],
    "MultiDOFStateStamped": [_HEADER, "SingleDOFState[] dof_states"],
    "MultiDOFCommand": ["string[] dof_names", "float64[] values", "float64[] values_dot"],
    "InterfaceValue": ["string[] interface_names", "float64[] values"],
    "DynamicJointState": [_HEADER, "string[] joint_names", "InterfaceValue[] interface_values"],
}
# The trajectory controller's state gained fields during Humble, and had no multi_dof ones before it.
_EARLY_STATE = _trajectory_state("desired actual error")
_TRAJECTORY_STATES = (_CONTROL_MSGS["JointTrajectoryControllerState"], _EARLY_STATE, _EARLY_STATE[:5])


def decoder(link: Any, first: bytes) -> Callable[[bytes], Any]:
    """By the bag's own definition, else by the known one that fits the topic's `first` message."""
    fault: Exception | None = None
    for store in _stores(link):
        try:
            store.deserialize_cdr(first, link.msgtype)
        except Exception as error:  # rosbags raises whatever its generated code meets
            fault = error
        else:
            return lambda data, store=store: store.deserialize_cdr(data, link.msgtype)  # type: ignore[misc]
    raise ValueError(f"no definition of {link.msgtype} fits") from fault


def _stores(link: Any) -> Iterator[Any]:
    typesys = import_extra("rosbags.typesys", "ros")
    if link.msgdef.data:
        if link.msgdef.format.name == "IDL":
            parts = re.split(r"={80}\nIDL: .*\n", link.msgdef.data)
            types = dict(
                item for part in filter(str.strip, parts) for item in typesys.get_types_from_idl(part).items()
            )
        else:
            types = typesys.get_types_from_msg(link.msgdef.data, link.msgtype)
        store = typesys.get_typestore(typesys.Stores.EMPTY)
        store.register(types)
        yield store
    else:
        yield from map(_humble, range(len(_TRAJECTORY_STATES)))
        yield typesys.get_typestore(typesys.Stores.LATEST)


@cache
def _humble(generation: int) -> Any:
    typesys = import_extra("rosbags.typesys", "ros")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    types: dict[str, Any] = {}
    for name, fields in (
        _CONTROL_MSGS | {"JointTrajectoryControllerState": _TRAJECTORY_STATES[generation]}
    ).items():
        types |= typesys.get_types_from_msg("\n".join(fields), f"control_msgs/msg/{name}")
    store.register(types)
    return store
