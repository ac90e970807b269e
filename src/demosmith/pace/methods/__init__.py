"""The retiming methods. Each module holds one, as its `METHOD`."""

from importlib import import_module

from demosmith.pace.methods.base import Method
from demosmith.retiming.settings import Settings


def load_method(settings: Settings) -> Method:
    return import_module(f"{__name__}.{settings.method.name.lower()}").METHOD(settings)
