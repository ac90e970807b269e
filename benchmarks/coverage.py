"""How often the 95% intervals cover the truth, how wide they are, and how often the paired test cries wolf."""

from tests.evaluation.simulations import INTERVALS, coverage, false_positives

RUNS = 500


def main():
    for kind in INTERVALS:
        figures = (coverage(kind, trials, RUNS) for trials in (10, 100))
        print(f"{kind}:", *(f"{covered:.1%} at {width:.2f}× the ideal width;" for covered, width in figures))
    for steps in (0, 4):
        print(
            f"false positives, {steps or 'no'} steps:", *(f"{false_positives(n, steps, RUNS):.1%}" for n in (10, 100))
        )


if __name__ == "__main__":
    main()
