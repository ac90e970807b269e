"""What a dataset's numbers mean: channels, rotations, speeds, and how the robot responds to its commands."""
