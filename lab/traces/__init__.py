"""Recording message traces, and asking them questions.

Reading needs no simulation and recording needs no data frames, so each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
