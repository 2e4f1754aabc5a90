"""The networks for the CPU, as compiled kernels. Tests hold them to the plain versions.

Numba's cache watches just the file that a kernel is in. After editing a file here that kernels in another call, delete
the .nbi files in this folder's __pycache__.
"""
