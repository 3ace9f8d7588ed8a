"""Play the first example on a pseudo-terminal, and render it for the READMEs. Needs the DejaVu Sans Mono font."""

import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.terminal import TRACKER_COMMAND, Terminal

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
TERMINAL_SIZE = (120, 34)
CELL_PIXELS = (12, 23)
# The fifth edition's example, after a few attacks, with an attack about to be made.
KEYS = "jjjj\rnb\rnb\rnb\rnb\rnb\rnb\rnb\rnb"


def render_image(screen):
    width, height = CELL_PIXELS
    fonts = {
        False: ImageFont.truetype("DejaVuSansMono.ttf", 20),
        True: ImageFont.truetype("DejaVuSansMono-Bold.ttf", 20),
    }
    image = Image.new("RGB", (screen.columns * width, screen.lines * height))
    drawing = ImageDraw.Draw(image)
    cells = [(x * width, y * height, screen.buffer[y][x]) for y in range(screen.lines) for x in range(screen.columns)]
    for x, y, cell in cells:
        drawing.rectangle((x, y, x + width, y + height), f"#{cell.fg if cell.reverse else cell.bg}")
    for x, y, cell in cells:
        if cell.data.strip():
            drawing.text((x, y), cell.data, f"#{cell.bg if cell.reverse else cell.fg}", fonts[cell.bold])
    return image


def main():
    for language, file_name in (("en", "screenshot.png"), ("fr", "screenshot.fr.png")):
        command = [*TRACKER_COMMAND, "--seed", "3", "--lang", language]
        with (
            tempfile.TemporaryDirectory() as home_directory,
            Terminal(command, TERMINAL_SIZE, {"TRACKER_HOME": home_directory}) as terminal,
        ):
            terminal.wait_for_text("Santa Ana")
            terminal.send_keys(KEYS)
            terminal.wait_for_text("›")
            terminal.read_output(first_byte_timeout=2, idle_timeout=1)
            render_image(terminal.screen).save(DOCS_DIRECTORY / file_name, optimize=True)


if __name__ == "__main__":
    main()
