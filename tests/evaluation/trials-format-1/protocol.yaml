policies: [baseline, smoothed]
trials: 2
tasks:
  wipe: [grasp, wipe]
  pour: [pour]
