"""How often `--confirm` reaches a verdict, and whether fixes hold, on any torch release."""
