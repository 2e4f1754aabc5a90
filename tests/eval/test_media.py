import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence

from eval.replays.media import check_media_path, write_frames
from fortattack import Game, InputError
from fortattack.game.drawing import Focus, draw_frame
from fortattack.game.drawing.palette import GIF_COLOURS
from fortattack.utils.outputs import Outputs

RENDER = Outputs("render")


@pytest.fixture(scope="module")
def frames():
    game, focus = Game(num_guards=2, num_attackers=2, seed=0), Focus(0, np.array([0, 1]), np.array([0.3, 0.7]))
    actions, pictures = np.array([1, 7, 3, 7]), []
    for step in range(4):
        pictures.append(draw_frame(game.state[0], 2, actions=actions, step=step, focus=focus))
        game.step(actions[None])
    return np.array(pictures)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_video(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader])


def test_a_gif_loops_holds_its_last_frame_and_does_not_flicker(frames, tmp_path):
    write_frames(iter(frames), tmp_path / "new" / "x.gif", RENDER, GIF_COLOURS)
    with Image.open(tmp_path / "new" / "x.gif") as gif:
        assert gif.info["loop"] == 0
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
        read = np.array([np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)])
    assert durations == [100, 100, 100, 2000]
    assert np.abs(read - frames).mean() < 1
    still = (frames == frames[0]).all(axis=(0, 3))
    assert (read[:, still] == read[0, still]).all()


def test_an_mp4_keeps_the_count_size_and_colours(frames, tmp_path):
    write_frames(iter(frames), tmp_path / "x.MP4", RENDER)
    read = read_video(tmp_path / "x.MP4")
    assert read.shape == frames.shape
    assert np.abs(read.astype(int) - frames).mean() < 3


def test_an_mp4_pads_odd_sizes(frames, tmp_path):
    write_frames(frames[:, :33, :65], tmp_path / "x.mp4", RENDER)
    assert read_video(tmp_path / "x.mp4").shape == (4, 34, 66, 3)


def test_pngs_replace_a_longer_episode_and_spare_other_files(frames, tmp_path):
    for name in ("notes.txt", "frame_best.png"):
        (tmp_path / name).write_text("mine")
    write_frames(frames, tmp_path, RENDER)
    write_frames(frames[2:], tmp_path, RENDER)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["frame_0000.png", "frame_0001.png", "frame_best.png", "notes.txt"]
    with Image.open(tmp_path / "frame_0001.png") as image:
        assert np.array_equal(image, frames[3])


def test_a_users_picture_named_like_a_frame_is_not_replaced(frames, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "frame_0000.png")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"frame_0000\.png exists"):
        write_frames(frames, tmp_path, RENDER)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["x.gif", "x.mp4", "x"])
def test_a_failure_halfway_leaves_the_earlier_result(frames, tmp_path, name):
    small = frames[:, :64, :64]
    write_frames(small, tmp_path / name, RENDER)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="every frame"):
        write_frames([small[1] // 2, frames[0]], tmp_path / name, RENDER)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [("x.avi", r"\.gif or \.mp4"), ("folder.gif", "is a folder"), ("file", "is a file"), ("file/x.gif", "is a file")],
)
def test_bad_paths_are_refused(tmp_path, name, message):
    (tmp_path / "folder.gif").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_media_path(tmp_path / name, RENDER)


def test_no_frames_is_refused(tmp_path):
    with pytest.raises(InputError, match="no frames"):
        write_frames([], tmp_path / "x", RENDER)
    assert not list(tmp_path.iterdir())
