"""From bytes to our own tree: decoding, outlining, limits and lowering.

A file is outlined by a cheap scan. Only the definitions that are needed go to libcst.
"""
