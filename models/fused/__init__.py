"""The networks for the CPU, as compiled kernels. Tests hold them to the plain versions.

Numba's cache watches just the file that a kernel is in. After editing a file that kernels elsewhere call
(models/geometry.py too), delete the .nbi files in this folder's __pycache__.
"""
