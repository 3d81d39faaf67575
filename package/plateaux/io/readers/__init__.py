"""Read other people's training logs as a dataset of runs.

Start at `pipeline.read_runs`, which takes five steps in turn:

1. `finding` lists the files under the paths that the user gave.
2. `parsing` turns each file into `Run` objects: by the rules of the program that wrote it, which
   are in `producers`, or else by its format.
3. `assembly` makes whole runs of those, and leaves out what is no run of the study.
4. `conditions` gives each run its condition and its seed.
5. `dataset` lays the runs out as arrays.

The other modules serve several steps: `runs` and `options` are what the steps pass on,
`vocabulary` has the usual names of columns and settings, `name_parts` finds a seed or a date in
a path, `config_files` reads files of settings, and `privacy` says which may be kept.
"""
