import os

import pytest

from tensorsmooth._base.files import atomic_write, require_writable


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    target = tmp_path / "result"
    target.write_bytes(b"old")

    def write_half():
        with atomic_write(target) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]


def test_the_file_changes_only_at_the_end_and_keeps_its_permissions(tmp_path):
    target = tmp_path / "result"
    target.write_bytes(b"old")
    target.chmod(0o600)
    mode = target.stat().st_mode
    with atomic_write(target) as file:
        file.write(b"new")
        assert target.read_bytes() == b"old"
    assert (target.read_bytes(), target.stat().st_mode) == (b"new", mode)


@pytest.mark.parametrize(("name", "cause"), [("absent/result", "does not exist"), (".", "is a folder")])
def test_bad_targets_are_refused(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause), atomic_write(tmp_path / name):
        pass


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_input_is_recognised_under_another_name(tmp_path, link):
    source = tmp_path / "input"
    source.write_bytes(b"data")
    link(source, tmp_path / "alias")
    with pytest.raises(ValueError, match="is the input file"):
        require_writable(tmp_path / "alias", source=source)


def test_a_read_only_file_is_refused(tmp_path):
    target = tmp_path / "result"
    target.touch(0o400)
    if os.access(target, os.W_OK):
        pytest.skip("this user may write anything")
    with pytest.raises(ValueError, match="read-only"):
        require_writable(target)


def test_a_symbolic_link_stays_and_its_target_changes(tmp_path):
    (tmp_path / "target").write_bytes(b"old")
    (tmp_path / "link").symlink_to("target")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "target").read_bytes()) == (True, b"new")
