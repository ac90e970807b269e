"""Write a new LeRobot dataset from one or several others. `pipeline.py` has the steps in order."""
