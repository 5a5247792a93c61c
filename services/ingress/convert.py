"""A script: a PDF's text or a small JPEG, from standard input to standard output."""

import io
import resource
import sys

MEMORY_BYTES = 2 * 1024**3
# Providers shrink anything larger themselves.
IMAGE_SIDE = 1568


def pdf_text(content: bytes, most_chars: int) -> bytes:
    from pypdf import PdfReader

    text = ""
    for page in PdfReader(io.BytesIO(content)).pages:
        if len(text := f"{text}{page.extract_text()}\n") > most_chars:
            break
    return text.encode(errors="replace")


def small_jpeg(content: bytes) -> bytes:
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP"))
    image.thumbnail((IMAGE_SIDE, IMAGE_SIDE))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=85)
    return saved.getvalue()


if __name__ == "__main__":
    # macOS refuses this limit.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    given = sys.stdin.buffer.read()
    sys.stdout.buffer.write(pdf_text(given, int(sys.argv[2])) if sys.argv[1] == "pdf" else small_jpeg(given))
