from models.fused import attention
from models.layers.attention import KEY_WIDTH


def test_cached_kernels_are_dropped_when_a_constant_from_outside_their_folder_changes():
    """This goes through Numba's private names, as the code does, so it also notices an upgrade that moves them."""
    index = attention.attend._cache._cache_file
    width, edited = index._source_stamp
    assert width == KEY_WIDTH and len(edited) > 1
    assert "_source_stamp" in type(index)._load_index.__code__.co_names
