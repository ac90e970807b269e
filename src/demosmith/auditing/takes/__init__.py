"""What the robot does in each take, and how that compares with the other takes of its task."""
