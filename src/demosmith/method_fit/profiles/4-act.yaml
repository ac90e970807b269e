name: ACT
about: about 80M parameters, one policy a task
rules:
  demos_per_task:
    - {at_least: 50, verdict: fits}
    - {verdict: workable, reason: its own setting is 50}
  episode_steps:
    - {up_to: 1000, verdict: fits}
    - {up_to: 3000, verdict: workable, reason: its own tasks take several hundred steps}
    - {verdict: outside, reason: its own tasks take several hundred steps}
  action_values:
    - {up_to: 16, verdict: fits}
    - {verdict: workable, reason: shown with 14}
  mixed_control:
    - {when: no, verdict: fits}
    - {verdict: workable, reason: shown with joint positions}
  image_side:
    - {up_to: 640, verdict: fits}
    - {verdict: workable, reason: "shown at 480 × 640, so shrink them"}
  skill_text:
    - {when: no, verdict: fits}
    - {verdict: workable, reason: it uses no language}
  tasks:
    - {up_to: 1, verdict: fits}
    - {up_to: 10, verdict: workable, reason: one training for each}
    - {verdict: outside, reason: one training for each}
  frames:
    - {up_to: 200000, verdict: fits}
    - {up_to: 1000000, verdict: workable, reason: its own sets last about ten minutes}
    - {verdict: outside, reason: its own sets last about ten minutes}
  fps:
    - {at_least: 25, up_to: 50, verdict: fits}
    - {verdict: workable, reason: "its chunk of 100 is for 50 Hz, so choose another"}
