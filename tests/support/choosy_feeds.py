"""Strategies that pass over followers by a rule with no sense in it."""

from fanbench_impls.feed import Adaptive, Grouped, Hybrid, Push


class Fickle(Push):
    def pushes_to(self, follower, entry):
        return hash((follower.id, entry[0])) % 3 > 0


class FickleHybrid(Hybrid):
    pushes_to = Fickle.pushes_to


class FickleGrouped(Grouped):
    pushes_to = Fickle.pushes_to


class FickleAdaptive(Adaptive):
    pushes_to = Fickle.pushes_to


class Recent(Push):
    def pushes_to(self, follower, entry):
        return follower.away_s < 10_000


class Nobody(Push):
    def pushes_to(self, follower, entry):
        return False
