"""The rules of each year's challenge."""

from dataclasses import dataclass

ACTION_RATE = 30
PHYSICS_RATE = 120


@dataclass(frozen=True)
class ChallengeProtocol:
    """`instances` is what the scoring script divides by. A rollout ends at `step_cap` mean demonstrations.

    `first_ids` gives the first instance of each test set whose ids are consecutive.
    """

    year: int
    tasks: int
    instances: int
    step_cap: float
    first_ids: dict[str, int]

    def time_score(self, normalised_time: float) -> float:
        """1 at the human's time, and 0 at the cap: 2 − 1/t in 2025, and 3 − 2/t in 2026."""
        return (self.step_cap - 1 / normalised_time) / (self.step_cap - 1)


PROTOCOLS = {
    2025: ChallengeProtocol(2025, tasks=50, instances=10, step_cap=2.0, first_ids={"hidden": 0}),
    2026: ChallengeProtocol(2026, tasks=100, instances=20, step_cap=1.5, first_ids={"public": 301, "hidden": 321}),
}
