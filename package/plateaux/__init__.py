"""Statistics of abrupt learning.

``__init__.pyi`` lists the public names, for editors, type checkers and this module. Each is
imported when first used, so that ``import plateaux`` costs next to nothing.
"""

import lazy_loader

from plateaux import report as report  # Now, since it is a function and a package in one.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
