"""The stages of `read_logs`: files, then tables, then runs, then curves on one grid."""
