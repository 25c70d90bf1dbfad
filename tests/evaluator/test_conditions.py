import random
from itertools import product

from fxlint.evaluator.conditions import ALWAYS, NEVER, Conditions


def test_conditions_agree_with_truth_tables_and_equal_ones_are_one_number():
    conditions, chooser = Conditions(), random.Random(0)
    rows = list(product([False, True], repeat=5))
    tables = {NEVER: frozenset(), ALWAYS: frozenset(rows)}
    for at in range(5):
        made = conditions.new(0.5, f"u{at}", f"not u{at}", pervasive=at in (0, 2))
        tables[made] = frozenset(row for row in rows if row[at])
    operations = [
        (conditions.both, frozenset.intersection),
        (conditions.either, frozenset.union),
        (conditions.without, frozenset.difference),
        (lambda a, _: conditions.negate(a), lambda a, _: tables[ALWAYS] - a),
    ]
    for _ in range(3000):
        (ours, plain), (a, b) = chooser.choice(operations), chooser.choices(list(tables), k=2)
        expected = plain(tables[a], tables[b])
        assert conditions.meet(a, b) == bool(tables[a] & tables[b])
        assert conditions.implies(a, b) == (tables[a] <= tables[b])
        assert tables.setdefault(ours(a, b), expected) == expected
    assert len(set(tables.values())) == len(tables) > 100
    assert all(conditions.chance(each) == len(table) / 32 for each, table in tables.items())


def test_a_condition_is_described_in_the_order_in_which_its_facts_were_met():
    conditions = Conditions()
    first = conditions.new(0.5, "mask is not None", "mask is None", pervasive=True)
    second, third = (conditions.new(0.5, name, f"not {name}") for name in ("flip", "other"))
    wanted = conditions.without(first, second)
    assert conditions.describe(wanted, ALWAYS) == ("mask is not None", "not flip")
    assert conditions.describe(conditions.both(wanted, third), wanted) == ("other",)
