"""Formats other than LeRobot. Each reader presents its data under the column names that LeRobot uses."""
