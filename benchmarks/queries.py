"""How near a model's answers are to the frequencies in the database that it was learned from."""

import warnings

import harness

import relift

TAKES = "prescriptions(P, D)"
QUESTIONS = [
    ("sex(P) = male", "height_cm(P) > 175"),
    ("diabetes(P) = yes", "age(P) >= 65"),
    ("diabetes(P) = yes", "bmi(P) >= 35"),
    ("hba1c(P) >= 6.5", "diabetes(P) = yes"),
    ("labs(P)", "age(P) < 10"),
    ("age(P) >= 65", TAKES),
    ("diabetes(P) = yes", f"{TAKES}, category(D) = 'metabolic agents'"),
    ("hypertension(P) = yes", f"{TAKES}, category(D) = 'cardiovascular agents'"),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", relift.ReliftWarning)
    database = relift.connect(harness.DATA / "nhanes")
    readers = relift.World(database), relift.learn(database, public=["drugs"])
    rows = [
        [f"`{formula}`", f"`{given}`", *(f"{r.probability(formula, given):.3f}" for r in readers)]
        for formula, given in QUESTIONS
    ]
    harness.print_table(["Formula", "Given", "Database", "Model"], rows)
