"""Find the action and the state among the steps of an RLDS dataset. Each dataset names them in its own way."""

import re
from collections.abc import Sequence

from demosmith.corpus.formats.layout import STATE, Layout
from demosmith.errors import some_of

ACTION = re.compile(r"steps/actions?(/|$)")
_OBSERVATION = "steps/observation/"
_STATE = re.compile(r"state|proprio|joint|gripper|cartesian|eef|effector|base_pose")
_POSE = re.compile(r"robot_obs|qpos|(^|[_/])(ee|tcp|pose)([_/]|$)")
_LONGEST_STATE = 256
_POSE_WIDTH = 6
# Of taco_play's three actions, the one on which Open X-Embodiment's models train.
_PREFERRED = "steps/action/rel_actions_world"
_PREFERRED_NAMES = [*(f"eef_delta_{axis}" for axis in ("x", "y", "z", "roll", "pitch", "yaw")), "gripper"]


def add_steps(layout: Layout) -> None:
    vectors = [name for name, array in layout.arrays.items() if array.numeric and array.width <= _LONGEST_STATE]
    _add_action(layout, [name for name in vectors if ACTION.match(name) and "terminate" not in name])
    observations = [name for name in vectors if name.startswith(_OBSERVATION)]
    state = [name for name in observations if _STATE.search(name.removeprefix(_OBSERVATION))]
    poses = [name for name in observations if name not in state and _POSE.search(name.removeprefix(_OBSERVATION))]
    layout.add_vector(STATE, state or poses)
    if state and poses:
        for name in poses:
            layout.add_vector(_key(name), [name])
        layout.state_columns = (STATE, *map(_key, poses))
    layout.add_column("next.reward", "steps/reward")
    layout.add_rest(_key)


def _add_action(layout: Layout, parts: Sequence[str]) -> None:
    """Parts are joined, unless each is a whole action by itself."""
    alternatives = [name for name in parts if _is_whole_action(name, layout.width(name))]
    if len(alternatives) < 2:
        layout.add_vector("action", parts)
        return
    chosen = _PREFERRED if _PREFERRED in alternatives else alternatives[0]
    others = [name for name in alternatives if name != chosen]
    names = _PREFERRED_NAMES if chosen == _PREFERRED else ()
    layout.add_vector("action", [name for name in parts if name not in others], names)
    layout.notes.add(
        f"The action is stored in several forms, and {chosen.removeprefix('steps/')} is used. The others are columns "
        f"of their own, which `action_columns` in a --channels file can choose: {some_of(map(_key, others))}."
    )


def _is_whole_action(name: str, width: int) -> bool:
    own = name.rpartition("/")[2]
    of_one_limb = re.search(r"left|right|arm|hand|base|\d", name)
    return width >= _POSE_WIDTH and bool(re.search(r"action|^(abs|rel)", own)) and not of_one_limb


def _key(name: str) -> str:
    return name.removeprefix("steps/").replace("/", ".")
