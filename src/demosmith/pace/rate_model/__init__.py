"""The model that predicts a chunk's typical action rate from the pose and the pictures."""
