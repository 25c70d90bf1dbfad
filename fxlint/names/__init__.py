"""What a name refers to, across files. Source is read, lazily and once; nothing is imported."""
