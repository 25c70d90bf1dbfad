"""One file per format, each turning a report into text."""
