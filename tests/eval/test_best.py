"""RUN@best, in a run that is killed while it saves a new best checkpoint."""

import pytest

from master import Training
from master.master import Callback
from master.runs.checkpoint import Checkpoint
from master.runs.folder import Run

TINY = {"num_agents": 2, "num_games": 2, "num_steps": 2, "num_frames": 16, "width": 8, "threads": 1}


class Killed(BaseException):
    pass


class Judge(Callback):
    def __init__(self, scores):
        self.scores = scores

    def on_update(self, master, metrics):
        metrics["guards/held_out"] = self.scores[master.clock.update - 1]


def killed(folder, scores, update, saved):
    """A run that died just before or just after it wrote that update's checkpoint."""
    save = Checkpoint.save

    def dying(checkpoint, path):
        last = path.name == f"ep{update}.pt"
        if saved or not last:
            save(checkpoint, path)
        if last:
            raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Checkpoint, "save", dying)
        Training(**TINY, save_dir=str(folder)).run([Judge(scores)])
    return Run(folder)


def resume(run, scores):
    training = Training(continue_training=True, load_dir=str(run.path), threads=1)
    if not training.is_finished:
        training.run([Judge(scores)])


@pytest.mark.parametrize(("scores", "best"), [([0.5, 0.8, 0.6, 0.7], 2), ([0.5, 0.4, 0.3, 0.9], 4)])
def test_a_resumed_run_ends_with_the_best_of_one_that_never_stopped(tmp_path, scores, best):
    whole = Training(**TINY, save_dir=str(tmp_path / "whole")).run([Judge(scores)])
    for saved in (False, True):
        run = killed(tmp_path / str(saved), scores, best, saved)
        assert run.checkpoint("best").name == f"ep{best if saved else 1}.pt"
        resume(run, scores)
        assert run.checkpoint("best").name == f"ep{best}.pt"
        assert run.read("best.json") == whole.read("best.json")
        assert run.checkpoints().keys() == whole.checkpoints().keys()


def test_a_record_whose_checkpoint_was_lost_does_not_pass_to_another(tmp_path):
    run = killed(tmp_path / "run", [0.5, 0.4, 0.3, 0.9], 4, saved=False)
    resume(run, [0.5, 0.4, 0.3, 0.2])  # as under a time limit, the updates come out differently
    assert run.checkpoint("best").name == "ep1.pt"


@pytest.mark.parametrize("says_against_whom", [True, False])
def test_the_record_starts_again_against_other_opponents(tmp_path, no_films, says_against_whom):
    judged = {"eval_interval": 1, "num_eval_episodes": 4, "eval_guards": ["bot:idle"]}
    run = Training(**TINY, **judged, eval_attackers=["bot:idle"], save_dir=tmp_path).run()
    if not says_against_whom:
        run.write("best.json", {team: {"update": 1, "held_out": 1.0} for team in run.best()})
    further = {"continue_training": True, "load_dir": run, "num_frames": 4, "threads": 1}
    Training(**further).run()
    assert run.best()["guards"] | {"update": 1, "held_out": 1} == run.best()["guards"]
    Training(**further, eval_attackers=["bot:rush"]).run()
    assert run.best()["guards"]["update"] == 6 and run.best()["guards"]["held_out"] < 1
