# What each value of the action and the state is. Correct it and pass it back with --channels.
# kind: position, delta, velocity, rotation, gripper or unknown. Lines that you delete are worked out again.
format_version: 1
action_columns: [action]
state_columns: [observation.state]
action:
  joint_1.pos: {kind: position, follows: joint_1.pos}
  joint_2.pos: {kind: position, follows: joint_2.pos}
  joint_3.pos: {kind: position, follows: joint_3.pos}
  joint_4.pos: {kind: position, follows: joint_4.pos}
  gripper.pos: {kind: gripper, part: hand, on_off: true, follows: gripper.pos}
state:
  joint_1.pos: {kind: position}
  joint_2.pos: {kind: position}
  joint_3.pos: {kind: position}
  joint_4.pos: {kind: position}
  gripper.pos: {kind: gripper, part: hand, on_off: true}
