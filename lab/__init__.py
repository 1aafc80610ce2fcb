"""Asynchronous multi-agent simulation in which every neuron is a self-interested agent.

`__init__.pyi` lists the public names. Each is imported on first use, so that the command line
starts quickly.
"""

import lazy_loader

from weightmax import registration

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
registration.register_environments()
