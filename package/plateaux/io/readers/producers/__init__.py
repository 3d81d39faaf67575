"""One reader for each program that writes training logs.

A reader of folders has a ``NAME`` and two functions. ``home(path)`` gives the folder of the run
if the file `path` is one that this producer wrote, and None otherwise. ``read(home, files,
options)`` gives the runs there, each once, however many of those files repeat them.
"""
