"""From labelled runs, simulated or not, to labelled statistics."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["wording"])
