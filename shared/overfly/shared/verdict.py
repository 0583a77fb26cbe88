"""What users are told when a model does not know the ground, in the same words everywhere."""

LARGE_SHARE = 0.3  # of the tiles; at home a few per cent are unrecognised, and at another site nearly all

RETRAIN = (
    "This model was trained before Overfly could tell unfamiliar ground, and gives it a class as if it knew "
    "it. Retrain it from the same labels."
)


def unrecognised_advice(share: float | None, best_guess: bool = False) -> str | None:
    """What it means and what to do, if this share of the ground fits no class; None if that is little.

    With `best_guess`, that ground was given the likeliest class.
    """
    if share is None or share < LARGE_SHARE:
        return None
    ground = "this ground" if share >= 1 - LARGE_SHARE else "much of this ground"
    result = "its classes there are only guesses" if best_guess else "gives it no class"
    return (
        f"The model does not know {ground}, and {result}. Label a few photos of it (`overfly suggest` "
        "picks them) and train again. If it was trained here, check the focus, the exposure and the height."
    )
