"""Replay actions in robosuite's Square task, and save whether each episode succeeded: `python FILE IN.npz OUT.npy`.

robosuite 1.4.1 needs an older MuJoCo than the lab does. So this runs in another environment, without demosmith.
"""

import sys

import numpy as np
import robosuite

if __name__ == "__main__":
    episodes = np.load(sys.argv[1])
    env = robosuite.make(
        "NutAssemblySquare",
        robots="Panda",
        controller_configs=robosuite.load_controller_config(default_controller="OSC_POSE"),
        control_freq=20,
        has_offscreen_renderer=False,
        use_camera_obs=False,
        use_object_obs=False,
        hard_reset=False,
        ignore_done=True,
    )

    def succeeds(start: np.ndarray, actions: np.ndarray) -> bool:
        env.reset()
        env.sim.set_state_from_flattened(start)
        env.sim.forward()
        env.robots[0].controller.update_initial_joints(start[1:8])
        for action in actions:
            env.step(action)
            if env._check_success():
                return True
        return False

    np.save(sys.argv[2], [succeeds(start, episodes[f"arr_{at}"]) for at, start in enumerate(episodes["starts"])])
