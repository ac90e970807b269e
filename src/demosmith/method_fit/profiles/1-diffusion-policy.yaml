name: Diffusion Policy
about: 278M parameters, one policy a task
rules:
  demos_per_task:
    - {at_least: 100, verdict: fits, reason: its own setting is about 200}
    - {verdict: workable, reason: its own setting is about 200}
  episode_steps:
    - {up_to: 700, verdict: fits}
    - {up_to: 1400, verdict: workable, reason: shown up to 700 steps}
    - {verdict: outside, reason: shown up to 700 steps}
  action_values:
    - {up_to: 14, verdict: fits}
    - {verdict: outside, reason: shown with 2 to 14}
  mixed_control:
    - {when: no, verdict: fits}
    - {verdict: outside, reason: shown with one mode at a time}
  image_side:
    - {up_to: 320, verdict: fits}
    - {up_to: 640, verdict: workable, reason: "shown at 84² to 240², so shrink them"}
    - {verdict: outside, reason: shown at 84² to 240²}
  skill_text:
    - {when: no, verdict: fits}
    - {verdict: workable, reason: it uses no language}
  tasks:
    - {up_to: 1, verdict: fits}
    - {up_to: 10, verdict: workable, reason: one training for each}
    - {verdict: outside, reason: one training for each}
  frames:
    - {up_to: 200000, verdict: fits}
    - {up_to: 1000000, verdict: workable, reason: several times its Square set}
    - {verdict: outside, reason: many times its Square set}
  fps:
    - {at_least: 8, up_to: 20, verdict: fits}
    - {verdict: workable, reason: it ran real robots at 10 Hz}
