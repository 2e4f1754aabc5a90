import random

import pytest

from fortattack.utils.labels import short_names

LONG = "/home/someone/experiments/a-sweep-of-learning-rates"


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["runs/a@5", "runs/a@10", "bot:rush", ""], ["runs/a@5", "runs/a@10", "bot:rush", ""]),
        ([f"{LONG}@5", f"{LONG}@2500", "bot:rush"], ["…-learning-rates@5", "…-learning-rates@2500", "bot:rush"]),
        ([f"seed_{n}{LONG}/ep70.pt" for n in (1, 2)], ["seed_1…-rates/ep70.pt", "seed_2…-rates/ep70.pt"]),
        (
            [f"/lr=1e-{n}{LONG}/seed{n}/final@{n}00" for n in (3, 4)],
            ["/lr=1e-3…/seed3…@300", "/lr=1e-4…/seed4…@400"],
        ),
        ([f"{LONG}/best@9", "/mnt/another/machine/old/best@9"], ["…-learning-rates/best@9", "…/machine/old/best@9"]),
    ],
)
def test_what_is_shared_goes_and_what_differs_stays(names, labels):
    assert short_names(names, 23) == labels


def test_different_names_get_different_labels_and_none_grows():
    rng = random.Random(0)
    for _ in range(300):
        names = ["".join(rng.choices("ab/@_.-1e…é\n", k=rng.randrange(30))) for _ in range(4)]
        labels = short_names(names, rng.randint(1, 20))
        assert len(set(labels)) == len(set(names))
        assert all(len(label) <= len(name) for label, name in zip(labels, names, strict=True))
        assert short_names(names, 30) == names
