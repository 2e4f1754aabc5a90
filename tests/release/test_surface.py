"""Every name, parameter, flag and setting of the release is still there. More may be added."""

import ast
import inspect
import json
import re
from inspect import Parameter

import pytest
from released_surface import arity, imported, lines, live_objects, parser_of, reached

from master import Training

POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def grouped(file, pattern):
    """The lines of a snapshot, by what `pattern` matches at their start, and without that."""
    groups = {}
    for line in lines(file):
        head = re.match(pattern, line)[0]
        groups.setdefault(head, []).append(line.removeprefix(head))
    return groups


NAMES, OBJECTS = grouped("names.txt", r"[\w.]+:\w+"), grouped("objects.txt", r"\w+")
FLAGS = grouped("flags.txt", r"\w+")


def check_parameters(function, released, where):
    then = inspect.signature(eval(f"lambda {released[1:-1]}: None")).parameters
    now = {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}
    for position, old in enumerate(then.values()):
        if old.kind in VARIADIC:
            assert old.kind in [each.kind for each in now.values()], f"{where} has lost {old}"
            continue
        assert old.name in now, f"{where} has lost {old.name}"
        new = now[old.name]
        assert new.kind == old.kind, f"{where}: {old.name} was {old.kind.description}"
        if old.kind in POSITIONAL:
            assert list(now).index(old.name) == position, f"{where}: {old.name} has moved"
        if old.default is ...:
            assert new.default is not Parameter.empty, f"{where}: {old.name} was optional"
        elif old.default is not Parameter.empty:
            assert new.default == old.default, f"{where}: {old.name} was {old.default!r} by default"
    added = [each for name, each in now.items() if name not in then and each.kind not in VARIADIC]
    assert not [each for each in added if each.default is Parameter.empty], f"{where} needs more than it did"


def check(thing, rest, where):
    """`rest` is what follows a name in a snapshot: (PARAMETERS), [KEY], is NAME, or .MEMBER and more."""
    if rest.startswith("("):
        check_parameters(thing, rest, where)
    elif rest.startswith("["):
        assert rest[1:-1] in thing, f"{where} has lost {rest}"
    elif rest.startswith(" is "):
        assert thing is imported(*rest.removeprefix(" is ").split(":")), where + rest
    elif rest.startswith(" = "):
        assert thing == ast.literal_eval(rest.removeprefix(" = ")), where + rest
    elif rest:
        name, more = re.fullmatch(r"\.(\w+)(.*)", rest).groups()
        if more:
            check(getattr(thing, name), more, f"{where}.{name}")
        else:
            declared = {field for base in getattr(thing, "__mro__", ()) for field in inspect.get_annotations(base)}
            assert name in declared or name in dir(thing) or hasattr(thing, name), f"{where} has lost {name}"


@pytest.mark.parametrize("path", NAMES)
def test_a_name_is_as_it_was(path):
    thing = imported(*path.split(":"))
    assert reached(*path.split(":")) is thing
    for rest in NAMES[path]:
        check(thing, rest, path)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return live_objects(tmp_path_factory.mktemp("objects"))


@pytest.mark.parametrize("label", OBJECTS)
def test_an_object_has_what_it_had(objects, label):
    for rest in OBJECTS[label]:
        check(objects[label], rest, label)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_takes_the_flags_that_it_took(command):
    parser = parser_of(command)
    positionals = [action for action in parser._actions if not action.option_strings]
    actions = parser._option_string_actions | {f"<{index}>": action for index, action in enumerate(positionals)}
    for spellings, count, *choices in map(str.split, FLAGS[command]):
        for spelling in spellings.split("|"):
            assert spelling in actions, f"{command} has lost {spelling}"
            action = actions[spelling]
            assert arity(action) == count, spelling
            assert action.dest == actions[spellings.partition("|")[0]].dest, spelling
            for choice in choices:
                parser._check_value(action, parser._get_value(action, choice))  # which raise at a refused value


def test_training_takes_the_settings_that_it_took():
    settings, table = {}, {}
    for name, _, value in (line.partition(" = ") for line in lines("settings.txt")):
        (table if name.startswith("teams.") else settings)[name.removeprefix("teams.")] = json.loads(value)
    training = Training(**settings, teams={"guards": table | {"width": 16, "lr": 0.01}})
    assert training.master.arena.team_sizes == {"guards": 5, "attackers": 5}


@pytest.mark.parametrize(
    "changed",
    [
        lambda b, a=1, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, b=2, *, c=2: None,
        lambda a, b=1: None,
        lambda a, b=1, *, c=2, d: None,
        lambda a, d=0, b=1, *, c=2: None,
    ],
)
def test_the_check_allows_only_new_optional_parameters(changed):
    check_parameters(lambda a, b=1, d=0, *, c=2, e=3: None, "(a, b=1, *, c=2)", "f")
    with pytest.raises(AssertionError):
        check_parameters(changed, "(a, b=1, *, c=2)", "f")
