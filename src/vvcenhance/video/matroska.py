"""How long a Matroska file says it is. FFmpeg does not tell."""


def stated_length(start: bytes) -> int:
    """From the file's first bytes: its header, and then its segment. 0 where it does not say."""
    position = 0
    for name in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"):
        if not start.startswith(name, position) or len(start) < position + 12:
            return 0
        # The leading zeros of a size give its width, and a size of all ones is unknown.
        width = 9 - start[position + 4].bit_length()
        ones = (1 << 7 * width) - 1
        size = int.from_bytes(start[position + 4 :][:width]) & ones
        if size == ones:
            return 0
        position += 4 + width + size
    return position
