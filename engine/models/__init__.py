"""What runs after the loop, once a signal: the models, their calibration, sizing, gate and evaluation."""
