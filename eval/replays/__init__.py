"""Episodes kept with all that lay behind each move, and the pictures and files made from them.

`eval/retake.py` records any game as an `Episode`. FortAttack's becomes a `Replay`, which draws the fort.
"""
