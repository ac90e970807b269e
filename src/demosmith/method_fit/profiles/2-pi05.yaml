name: π0.5 base
about: about 3B parameters, multi-task
rules:
  demos_per_task:
    - {at_least: 50, verdict: fits}
    - {verdict: workable, reason: few for fine-tuning}
  episode_steps:
    - {up_to: 3000, verdict: fits}
    - {verdict: workable, reason: reported runs are far shorter}
  action_values:
    - {up_to: 32, verdict: fits, reason: padded to 32}
    - {verdict: outside, reason: its action has 32 slots}
  mixed_control:
    - {verdict: fits}
  image_side:
    - {up_to: 224, verdict: fits}
    - {verdict: workable, reason: resized to 224²}
  skill_text:
    - {when: yes, verdict: fits, reason: if the loader reads it}
    - {verdict: fits}
  tasks:
    - {verdict: fits}
  frames:
    - {up_to: 20000000, verdict: fits}
    - {verdict: workable, reason: storage and loading set the pace}
  fps:
    - {at_least: 10, up_to: 50, verdict: fits, reason: a chunk spans about a second or more}
    - {verdict: workable, reason: choose the chunk size to suit}
