"""What `--confirm` runs in the user's Python. It records what torch does, and judges nothing."""
