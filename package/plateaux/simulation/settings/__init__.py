"""The settings of a simulation, each declared once as a field of a frozen dataclass.

`declaration` has `setting` and the base class `Part`, and `checks` the checks of values. With them
`network` declares the network, and `training` the loss and the optimizer.
"""
