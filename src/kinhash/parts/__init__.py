"""Pictures to short codes of their regions, and a part to the pictures and places that hold it.

Its modules are imported by name: `encoding` needs the network, and most others are compiled.
"""
