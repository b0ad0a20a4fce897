"""Training, export and calibration. The only package that imports torch."""
