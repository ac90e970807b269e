name: Comet pt50
about: π0.5 tuned on the 50 BEHAVIOR tasks of 2025
rules:
  demos_per_task:
    - {at_least: 50, verdict: fits}
    - {verdict: workable, reason: it was tuned on 200}
  episode_steps:
    - {up_to: 3000, verdict: fits}
    - {verdict: workable, reason: "shown at about 10,000 steps, with Q 0.25"}
  action_values:
    - {at_least: 23, up_to: 23, verdict: fits}
    - {up_to: 32, verdict: workable, reason: it was tuned on the R1Pro's 23}
    - {verdict: outside, reason: its action has 32 slots}
  mixed_control:
    - {verdict: fits}
  image_side:
    - {up_to: 224, verdict: fits}
    - {verdict: workable, reason: resized to 224²}
  skill_text:
    - {when: yes, verdict: workable, reason: its loader expects an unpublished orchestrators/ folder}
    - {verdict: fits}
  tasks:
    - {up_to: 50, verdict: fits}
    - {verdict: workable, reason: it has seen 50}
  frames:
    - {up_to: 20000000, verdict: fits}
    - {verdict: workable, reason: storage and loading set the pace}
  fps:
    - {at_least: 30, up_to: 30, verdict: fits}
    - {verdict: workable, reason: it was tuned at 30 Hz}
