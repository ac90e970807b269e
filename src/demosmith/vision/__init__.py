"""Image encoders (SigLIP through ONNX Runtime, any model through torch), and a cache of their features."""
