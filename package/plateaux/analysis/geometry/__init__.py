"""The shape of the loss and of the path through weight space.

- `trajectories` measures any path of weights, and `movement` sets such measures against the
  critical time of their run.
- `hessians` takes Hessians in whatever form they come, and `curvature` summarises them over seeds.
- `damage` summarises lesions.
"""
