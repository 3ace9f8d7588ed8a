"""A terminal combat tracker. The public interface is the `tracker` command and its file formats, not these modules."""

__version__ = "3.0.0"
