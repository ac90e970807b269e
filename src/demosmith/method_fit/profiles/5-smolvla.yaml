name: SmolVLA
about: 450M parameters, multi-task
rules:
  demos_per_task:
    - {at_least: 50, verdict: fits}
    - {at_least: 26, verdict: workable, reason: its authors advise 50}
    - {verdict: outside, reason: its authors found 25 too few}
  episode_steps:
    - {up_to: 1000, verdict: fits}
    - {up_to: 3000, verdict: workable, reason: shown on short tasks}
    - {verdict: outside, reason: shown on short tasks}
  action_values:
    - {up_to: 7, verdict: fits}
    - {up_to: 32, verdict: workable, reason: "padded to 32, and shown on single arms"}
    - {verdict: outside, reason: its action has 32 slots}
  mixed_control:
    - {when: no, verdict: fits}
    - {verdict: workable, reason: shown on arms alone}
  image_side:
    - {up_to: 640, verdict: fits, reason: padded to 512²}
    - {verdict: workable, reason: resized to 512²}
  skill_text:
    - {verdict: fits}
  tasks:
    - {verdict: fits}
  frames:
    - {up_to: 20000000, verdict: fits}
    - {verdict: workable, reason: storage and loading set the pace}
  fps:
    - {at_least: 20, up_to: 50, verdict: fits}
    - {verdict: workable, reason: "its chunk has 50 steps, so choose one to suit"}
