"""Writes frames as upright 8-bit pictures."""

from pathlib import Path

from PIL import Image

from vvcenhance.errors import UsageError
from vvcenhance.video.colour import to_pictures
from vvcenhance.video.frames import Frames
from vvcenhance.video.sink import VideoWriter
from vvcenhance.video.source import Video


class PictureWriter(VideoWriter):
    """Writes PNGs into `target` if that is a folder, and else one picture under its name."""

    holds_one_size = False

    def __init__(self, name: str, like: Video, target: Path) -> None:
        super().__init__(name, like)
        self._target = target

    def _start(self, first: Frames) -> None:
        if self.like.has_audio:
            self._cannot_hold("the audio")
        if not self.like.is_pictures:
            self._cannot_hold("frame times, aspect or colour tags")

    def _write(self, frame: Frames) -> None:
        format = frame.format
        is_grey = format.pixels.chroma == "400"
        if format.pixels.bits > 8 or not (is_grey or format.colour.matrix == "rgb"):
            self._cannot_hold(
                f"{format.pixels.name}, so it is 8-bit {'grey' if is_grey else 'RGB'}"
            )
        rgb = to_pictures(frame)[0]
        picture = Image.fromarray(rgb[..., 0] if is_grey else rgb)
        # Higher levels take several times as long for a tenth fewer bytes.
        picture.save(self._path_for(frame), "PNG", compress_level=1)

    def _path_for(self, frame: Frames) -> Path:
        stamp = frame.stamps[0]
        if not self._target.is_dir():
            if self.frames_written:
                raise UsageError(f"{self.name} holds one picture. Name a folder, or pass --frames.")
            return self._target
        path = self._target / f"{Path(stamp.name).stem if stamp.name else f'{stamp.number:06}'}.png"
        while path.exists():  # Both `a.jpg` and `a.png` were in the input.
            path = path.with_suffix(f".{stamp.number}.png")
        return path

    def finish(self) -> None:
        """Each picture is complete as soon as it is written."""
