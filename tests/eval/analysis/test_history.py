import numpy as np
import pytest
from tensorboardX import SummaryWriter

from eval.analysis.history import read_history
from fortattack.utils.errors import InputError


@pytest.fixture
def log(tmp_path):
    """As the original writes it, with two guards and an attacker."""
    with SummaryWriter(str(tmp_path / "logs")) as writer:
        for update in range(4):
            for agent, reward in enumerate((1, 3, -5)):
                writer.add_scalar(f"agent{agent}/training_reward", reward * update, update)
    return next((tmp_path / "logs").iterdir())


def test_the_originals_log_is_read_beside_empty_files_and_up_to_a_cut(log, tmp_path):
    for name in ("0", "9"):
        (log.parent / f"events.out.tfevents.{name}.host").touch()
    log.write_bytes(log.read_bytes()[:-9])
    history = read_history(tmp_path)
    assert history["update"].tolist() == [0, 1, 2, 3]
    assert history["guards/reward"].tolist() == [0, 2, 4, 6]
    np.testing.assert_array_equal(history["attackers/reward"], [0, -5, -10, np.nan])


def test_a_damaged_log_is_named_and_so_is_a_missing_one(log, tmp_path):
    log.write_bytes(b"this is no log of any kind")
    with pytest.raises(InputError, match=f"{log.name} is damaged"):
        read_history(tmp_path)
    log.unlink()
    with pytest.raises(InputError, match="has logged no update"):
        read_history(tmp_path)


def test_the_published_log_reads_as_tensorboard_reads_it(reference):
    loader = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")
    run = reference / "marlsave" / "tmp_1"
    events = loader.LegacyEventFileLoader(str(next((run / "logs").iterdir()))).Load()
    first = [value for _, event in zip(range(200), events, strict=False) for value in event.summary.value]
    entropies = [value.simple_value for value in first if value.tag == "all/dist_entropy"]
    assert len(entropies) > 10
    assert read_history(run)["guards/entropy"][: len(entropies)].tolist() == entropies
