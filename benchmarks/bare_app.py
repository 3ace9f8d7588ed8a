"""The baseline for launch, keys and memory: a minimal Textual application."""

from textual.app import App
from textual.widgets import Footer, Header, Static


class BareApp(App):
    key_count = 0

    def compose(self):
        yield Header()
        yield Static("Presses: 0")
        yield Footer()

    def on_key(self):
        self.key_count += 1
        self.query_one("Screen > Static", Static).update(f"Presses: {self.key_count}")


if __name__ == "__main__":
    BareApp().run()
