"""Every fault, in the form in which the test of the manual reads them."""

from types import SimpleNamespace

from demosmith.auditing.checks import FAULTS

Fault = [SimpleNamespace(id=fault.id, value=fault) for fault in FAULTS]
