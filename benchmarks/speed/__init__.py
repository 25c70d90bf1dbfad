"""Time fxlint beside other linters, and hold it to its targets. See docs/speed.md."""
