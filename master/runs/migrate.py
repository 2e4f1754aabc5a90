"""What earlier releases stored, in today's form. Each function is pure, and is called once, on reading."""

_FIRST_POOL_SLOT = 10**9


def migrate_place(place: str) -> str:
    """A stand-in's key in opponents.json. Older runs numbered the members of a pool as slots, from a billion on."""
    if place.isdecimal() and len(place) == len(str(_FIRST_POOL_SLOT)) and int(place) >= _FIRST_POOL_SLOT:
        return f"rest{int(place) - _FIRST_POOL_SLOT}"
    return place
