name: GR00T N1.7
about: about 3B parameters, multi-task, for arms and humanoids
rules:
  demos_per_task:
    - {at_least: 50, verdict: fits}
    - {verdict: workable, reason: few for fine-tuning}
  episode_steps:
    - {up_to: 3000, verdict: fits}
    - {verdict: workable, reason: it predicts 40 steps from the present frame}
  action_values:
    - {up_to: 132, verdict: fits, reason: padded to 132}
    - {verdict: outside, reason: its action has 132 slots}
  mixed_control:
    - {verdict: fits}
  image_side:
    - {up_to: 256, verdict: fits}
    - {verdict: workable, reason: resized to 256²}
  skill_text:
    - {verdict: fits}
  tasks:
    - {verdict: fits}
  frames:
    - {up_to: 20000000, verdict: fits}
    - {verdict: workable, reason: storage and loading set the pace}
  fps:
    - {at_least: 10, up_to: 50, verdict: fits}
    - {verdict: workable, reason: choose the chunk size to suit}
