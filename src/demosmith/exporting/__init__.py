"""Write a new LeRobot dataset from one or several others."""
