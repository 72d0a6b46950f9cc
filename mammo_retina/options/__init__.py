"""Every command's options: a frozen dataclass, in which each field is one flag and one keyword.

Nothing here imports NumPy or any other slow library, so that `--help` is quick.
"""
