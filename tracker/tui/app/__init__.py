"""The Textual applications for the GM's and the players' screens."""
