"""What else the machine was doing during a trial, as the summary saves it."""

from msgspec import Struct


class MachineLoad(Struct, frozen=True, kw_only=True):
    others_cpu_s: float = 0
