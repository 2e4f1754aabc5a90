import pytest

from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs


def test_a_command_replaces_only_its_own_unedited_file(tmp_path):
    file = Outputs("match").write_text(tmp_path / "table.csv", "first")
    Outputs("match").check(file)
    Outputs("match").write_text(file, "second")
    for stranger in (Outputs("compare"), Outputs()):
        with pytest.raises(InputError, match=r"table\.csv exists.*give overwrite=True$"):
            stranger.check(file)
    file.write_text("edited")
    with pytest.raises(InputError, match="no unedited result of match"):
        Outputs("match").check(file)
    Outputs("match", overwrite=True).write_text(file, "third")
    assert file.read_text() == "third" and list(tmp_path.iterdir()) == [file]


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_result(tmp_path):
    outputs, file = Outputs("compare"), tmp_path / "paper.tex"
    outputs.check(file)
    file.write_text("mine")
    with pytest.raises(InputError, match=r"the result is in .*paper-2\.tex"):
        outputs.write_text(file, "table")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"paper.tex": "mine", "paper-2.tex": "table"}


def test_a_link_to_nothing_is_the_users_too(tmp_path):
    (link := tmp_path / "table.csv").symlink_to("elsewhere.csv")
    with pytest.raises(InputError, match="exists"):
        Outputs("match").check(link)


def test_with_no_place_for_receipts_a_file_is_written_and_then_kept(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    file = Outputs("match").write_text(tmp_path / "table.csv", "first")
    assert file.read_text() == "first" and not Outputs("match").may_write(file)
