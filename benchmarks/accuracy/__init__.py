"""How often fxlint.predict agrees with real torch, and the tools that record real torch."""
