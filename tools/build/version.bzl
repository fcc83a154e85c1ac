"""The release that the library, the command, the wheel and the archive call themselves."""

VERSION = "0.1.0"
