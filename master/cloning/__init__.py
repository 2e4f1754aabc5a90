"""Behaviour cloning: fitting a policy to recorded episodes. Start reading at `fit.py`."""
