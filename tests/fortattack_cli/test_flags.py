import pytest

from fortattack.utils.errors import InputError, flags_in_errors
from fortattack_cli import main
from fortattack_cli.flags import add_settings, flag, given_settings
from fortattack_cli.parser import Parser
from master.config.config import SETTINGS


@pytest.fixture(scope="module")
def parser():
    parser = Parser(prog="test")
    add_settings(parser)
    return parser


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("", {}),
        ("--num-frames 1e3 --lr 1e-4", {"num_frames": 1000, "lr": 1e-4}),
        ("--tau 0.5 --num-processes 3", {"gae_lambda": 0.5, "num_games": 3}),
        ("--num-agents 7", {"num_guards": 4, "num_attackers": 3}),
        ("--no-cuda --no-clipped-value-loss", {"device": "cpu", "clipped_value_loss": False}),
        ("--league --no-normalize-values", {"league": True, "normalize_values": False}),
        ("-l 1 2 --attacker-ckpts 3", {"attacker_ckpts": ("1", "2", "3")}),
        ("--arena-size 1 --identity-size 0", {}),
    ],
)
def test_only_given_flags_become_settings(parser, line, settings):
    assert given_settings(parser.parse_args(line.split())) == settings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--gamma 2", "--gamma: cannot be 2"),
        ("--num-steps 1.5", "--num-steps: cannot be 1.5"),
        ("--device tpu", "choose from auto, cpu, cuda"),
        ("--no-cuda --device cuda", "contradicts"),
        ("--identity-size 3", "--identity-size is not supported"),
        ("--entropy 0", "did you mean --entropy-coef"),
    ],
)
def test_bad_flags_are_named(parser, line, message):
    with flags_in_errors(), pytest.raises(InputError, match=message):
        given_settings(parser.parse_args(line.split()))


def test_help_has_every_setting_and_shows_defaults(parser):
    text = " ".join(parser.format_help().split())
    assert all(flag(name) in text for name in SETTINGS)
    assert f"the discount (default: {SETTINGS['gamma'].default})" in text
    assert "in place of steps (default 0: off) --" in text


def test_help_gives_no_default_for_what_a_checkpoint_hands_down(capsys):
    assert main(["match", "--help"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "the range of masking --" in text
    assert "the game's score, else return --" in text
