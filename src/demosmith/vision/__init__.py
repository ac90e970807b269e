"""SigLIP on the CPU, and a cache of its features."""
