import pytest

from feint import ATTACKS, FeintError


@pytest.mark.parametrize(
    "typed", ["PGD:EPS=8/255,Steps=3", " pgd : eps = 8 / 255 , steps = 3 ,", "pgd:steps=3,eps=8.0/255.0"]
)
def test_case_spaces_and_order_do_not_matter(typed):
    assert ATTACKS.parse(typed) == ATTACKS.parse("pgd:eps=8/255,steps=3")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("shift-0", "Did you mean 'shift-"),
        ("pgd:epsilon=1/255", "Unknown pgd option 'epsilon'.*eps"),
        ("pgd:eps=8", "Did you mean eps=8/255"),
        ("pgd:eps=1", "Did you mean eps=1/255"),
        ("pgd:eps=-1/255", "negative"),
        ("pgd:eps=nan", "not a number"),
        ("pgd:eps=1/0", "not a number"),
        ("pgd:eps=0,03", "point in decimals"),
        ("pgd:eps=1/255,eps=2/255", "twice"),
        ("pgd:steps=0", "steps=0"),
        ("shift-o:rate=25", "rate=25.*less than or equal to 1"),
        ("shift-o:strength=inf", "strength=inf"),
        ("shift-o:sigma_max=0.02,sigma_min=0.1", "sigma_min"),
    ],
)
def test_mistakes_are_named(typed, message):
    with pytest.raises(FeintError, match=message):
        ATTACKS.parse(typed)
