import lxml.html

import erisml_aes
from aesml_runtime.reports.card import card
from tests.reports.documents import words
from tests.support import simulate, write_spec, write_table

AUDIENCE = """
  member Curators { credence: 3; weights { divergence: 6; coherence: -2; } recuse: work.price > 4000; }
  member Visitors { ratings: "ratings.csv"; }
  aggregate: lexicographic; priority: Visitors, Curators; tolerance: 0.25;
"""
NORMS = """
  threshold: -0.15; select: 5; diversity: 0.7; window: 9; balance: 0.9;
  prohibition Owned { when: nearest.similarity > 0.97; because: "We hold <b>it</b>."; }
  obligation Attributed { require: has(work.artist); because: "It must be attributed."; }
  referral Close { when: flag.close_call; because: "Too close."; }
  quota Spread { per: work.artist; at_most: 2; }
  quota Budget { total: work.price; at_most: 12000; }
  quota North { where: work.genre == "north"; at_least: 1; at_most: 3; }
"""


def test_the_card_states_the_whole_policy(tmp_path):
    made = simulate(tmp_path, works=72, offers=1)
    measured = erisml_aes.compile(made.spec).evaluate(made.corpus)
    ratings = [{"work": r["id"], "rating": r["evaluation"]["features"]["step_mean"]["z"]} for r in measured]
    write_table(tmp_path / "ratings.csv", ratings)
    channels = 'basis: 8; min_units: 20; axis chill { toward: work.genre == "north"; }'
    ethics = "ethics E { protected: work.year; parity: 0.75; private: work.email; blind: true; }"
    write_spec(made.spec, channels=channels, audience=AUDIENCE, norms=NORMS, extra=ethics)
    evaluator = erisml_aes.compile(made.spec)

    tree = lxml.html.fromstring(card(evaluator.build))
    text = words(tree.find("body"))
    for said in (
        "It does not measure quality",
        "holds 72 works",
        "Curators Declared in the policy. Its credence is 3, which is 75% of the whole",
        "It stands aside where work.price > 4000",
        "How unlike the collection it is divergencewants more, 75%",
        "How much it holds together coherencewants less, 25%",
        "Visitors Fitted from the ratings in ratings.csv",
        f"correlate with those ratings at {evaluator.build.fitted.members['Visitors'].correlation:.2f}",
        "The order is Visitors then Curators, and a view is clear when it is more than 0.25",
        "more than 90% of its weight on one channel",
        'runs from the rest of the corpus toward works where work.genre == "north"',
        "fewer than 20 parts",
        "We hold <b>it</b>.Owned: when nearest.similarity > 0.97",
        "Attributed: unless has(work.artist)",
        "Close: when flag.close_call",
        "its score is −0.15 or more",
        "up to 5 accepted works",
        "at least 70% as much",
        "At most 2 for each artist",
        "The total price of the picks is at most 12,000",
        "at least 1 and at most 3",
        "the last 9 picks",
        "less than 75% of another’s rate",
        "never read, shown or logged: email",
        "Reading is blind",
        evaluator.spec.digest(),
    ):
        assert said in text
