"""Train ensembles of small networks, and return their records as labelled arrays.

Read in this order:

1. `simulate`: the four public functions, and `design`, which turns their arguments into a study.
   `presets` says what each of them takes and records.
2. `settings` and `problems`: the parts of a simulation (a problem, a network, a loss and an
   optimizer), whose fields are declared once. `conditions` puts the four together.
3. `study`: the grid of conditions and seeds, and the layout of its result. `recording` says what is
   kept and when, and `initial_weights` where the runs start. `problem_digest` notices when a
   user's problem has been edited.
4. `engine`: carries a study out, in memory or through a checkpoint.

The rest starts from a result:

- `provenance` rebuilds the problem, the conditions and the arguments that made it.
- `inspection` measures its networks: Hessians, lesions, learned maps and weight matrices.
- `study_files` writes its study as TOML, and reads studies, with the `data_files` that they name.
- `describing` puts it into words for a report.
"""
