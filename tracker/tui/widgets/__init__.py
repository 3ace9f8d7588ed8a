"""The Textual widgets for the screen regions. `screen.tcss` lays them out, and `views` renders their content."""
