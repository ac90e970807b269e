"""Closed-loop experiments in simulation. They use the other jobs only through their public functions."""
