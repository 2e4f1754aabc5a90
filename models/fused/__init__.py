"""The networks for the CPU, as compiled kernels. Tests hold them to the plain versions.

An edit to any file here has them all compiled anew.
"""
