"""How long an editor waits for diagnostics."""
