from fortattack.utils.window import _has_display  # noqa: F401
