"""A person plays one agent in a browser. docs/play.md describes it.

The page keeps the time: each message from it is one move, and is answered with what the game then looks like.
"""
