"""Numbers and verdicts as people read them."""

import math
from typing import Any

from aesml_compiler import features
from aesml_compiler.advice import counted, joined

MISSING = "–"

STANDINGS = {
    "selected": "Shortlisted",
    "accept": "Accepted",
    "refer": "Referred",
    "reject": "Rejected",
    "decline": "Declined",
}
AGGREGATES = {
    "summative": "the mean of the members’ scores, weighted by credence",
    "rawlsian": "the lowest member’s score",
    "majority": "the highest score that members holding more than half the credence all reach",
    "lexicographic": "that of the first member, in order of priority, who has a clear view",
}
LEFT_OUT = {
    "rank": "Others scored higher.",
    "quota": "Left out by a quota.",
    "diversity": "Left out for variety.",
    "copy": "A copy of another.",
}
REMARKS = {
    "close_call": "A close call.",
    "disagreement": "Members disagree.",
    "in_corpus": "Already in the corpus.",
}


def number(value: float | None, digits: int = 2) -> str:
    """With a true minus sign, and none on a number that rounds to zero."""
    if value is None or not math.isfinite(value):
        return MISSING
    return f"{float(value):z,.{digits}f}".replace("-", "−")


def signed(value: float | None, digits: int = 2) -> str:
    text = number(value, digits)
    return f"+{text}" if value and text != MISSING and round(value, digits) > 0 else text


def exact(value: Any) -> str:
    """A number from a spec, about as it was written."""
    return MISSING if math.isnan(float(value)) else f"{float(value):z,.10g}".replace("-", "−")


def percent(share: float | None) -> str:
    return MISSING if share is None or not math.isfinite(share) else f"{number(100 * share, 0)}%"


def sentence(text: str) -> str:
    """Unlike Jinja's `capitalize`, this leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def standing(record: Any) -> str:
    """A key of `STANDINGS`."""
    return "selected" if record["selected"] else record["verdict"]


def remark(record: Any) -> str:
    """What, besides its score, settled a work's standing."""
    ruled = [reason["text"] for reason in record["reasons"] if reason["kind"] != "threshold"]
    if record["verdict"] != "accept" and ruled:
        return ruled[0]
    remarks = [] if record["selected"] or not record["selection"] else [LEFT_OUT[record["selection"]]]
    if (
        record["selection"] == "quota"
        and (placing := record["explanation"]["selection"])
        and placing["quota"]
    ):
        remarks = [f"Left out by the quota `{placing['quota']}`."]
    if record["judgment"] and (recused := record["judgment"]["recused"]):
        remarks.append(f"{joined(recused)} stood aside.")
    return " ".join(remarks + [text for flag, text in REMARKS.items() if flag in record["flags"]])


def counterfactual(explanation: Any) -> str:
    """Less the sentence on selection, which a page has given among the reasons."""
    placing = explanation["selection"]
    return explanation["counterfactual"]["text"].removesuffix(placing["text"] if placing else "").strip()


FILTERS = {
    "number": number,
    "signed": signed,
    "exact": exact,
    "percent": percent,
    "counted": counted,
    "listed": joined,
    "sentence": sentence,
    "clock": clock,
    "words": features.words,
}
