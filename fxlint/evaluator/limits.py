"""Every limit of the evaluator, with its reason.

A step is one statement, call or round of a loop. Reaching a limit costs the precision of one
piece of work, and the host hears of it.
"""

from __future__ import annotations


class OverBudget(Exception):
    """A piece of work has cost more than it may. The message says what ran out."""


# Steps for code that ran earlier, and is worked out only when its result is needed.
CONSTRUCTOR_STEPS = 4_000  # a model's constructor builds all of its layers
GLOBAL_STEPS = 400  # a global that takes more is a table, or comes from the environment
DECORATOR_STEPS = 300  # enough to define a wrapper
EXPRESSION_STEPS = 200  # a default value, or a base class
EARLIER_DEPTH = 24  # such pieces of work that each need the next

# Pairs of conditions that one piece of work may combine, where the host sets no other limit.
CONDITION_WORK = 60_000
QUESTION_WORK = 2_000  # and one comparison or `isinstance`, which is otherwise left undecided

CALL_DEPTH = 96  # each call takes some twenty frames of Python's own stack
RECURSION = 12  # calls of one function inside itself
UNDECIDED_RECURSION = 2  # where a test that is not known decides the depth, more tell nothing new
UNDECIDED_NESTING = 4  # the same for a layer inside one of its own class, as in a tree of them

WHILE_ROUNDS = 40  # then the loop's variables are forgotten, and one round stands for the rest
UNDECIDED_ROUNDS = 2  # of a `while` whose test is not known
RANGE_LENGTH = 128  # deeper than nearly any stack of layers; a longer range is of unknown length
SEQUENCE_LENGTH = 512  # past this a list is data, and is of unknown length

# A list whose items are each there under a condition can have many contents, and they multiply.
VARIANTS = 8
CONSTANTS = 12  # a number that may be more constants than this is just a number
MERGED_ITEMS = 24  # in one tuple that stands for those of several paths
PICKED = 24  # items that are each tried, when the index is not known
TABLE_ENTRIES = 5  # a dict with more is a registry, whose entries are worked out one by one

FOLDED_CASES = 64  # combinations of its operands for which an operation is really done
FOLDED_SIZE = 1024  # the largest exponent or string that is really computed with
FOLDED_NUMBER = 1 << 64
MATCHED_WAYS = 1 << 26  # in which a pattern that is really matched could split its string
