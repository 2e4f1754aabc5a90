"""`TeamNetwork` for the CPU, as compiled kernels with their own backward passes. Tests hold it to the plain version.

Only the living become rows, and only pairs of the living are looked at. Numba's cache watches just the file that a
kernel is in: after editing simd.py or models/geometry.py, delete the .nbi files in this folder's __pycache__.
"""
