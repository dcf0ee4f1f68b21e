from pathlib import Path

import pytest

from vvcenhance.video.folders import walk


def test_a_walk_follows_links_but_not_in_circles():
    for name in ("top/a", "top/b10", "top/b2", "top/out", "top/.hidden"):
        Path(name).mkdir(parents=True)
    Path("top/a/clip.mp4").touch()
    try:
        for link, target in (("a/to_b", "../b2"), ("b2/to_a", "../a"), ("a/up", "../..")):
            Path("top", link).symlink_to(target)
    except OSError:
        pytest.skip("This system does not let users make links.")
    found = {folder.as_posix(): len(files) for folder, files in walk(Path("top"), Path("top/out"))}
    assert list(found.items()) == [
        ("top", 0),
        ("top/a", 1),
        ("top/a/to_b", 0),
        ("top/b2", 0),
        ("top/b2/to_a", 1),
        ("top/b10", 0),
    ]
