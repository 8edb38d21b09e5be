"""The least change of normalised weights that raises a score by a given amount. Arrays in, arrays out.

A member's absolute weights sum to 1, so a change moves weight between keys, at twice its size in L1. With
the signs fixed this is a linear programme whose answer takes from the keys that serve worst and gives to one
that serves best. A key's sign turns only once all its weight is gone, so each such turn is a separate plan.
"""

from functools import cache

import numpy as np


def transfer(
    weights: np.ndarray,
    values: np.ndarray,
    need: np.ndarray,
    usable: np.ndarray,
    channels: np.ndarray,
    balance: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """New weights (N, G, K) and their distance (N,), infinite if no change gains `need` (N,).

    Each of N problems has G members with K keys. A weight on a key adds that multiple of `values` to the
    score. Only `usable` keys may gain weight, and no channel's share may pass `balance`."""
    count, members, keys = values.shape
    sign = np.where(weights == 0, np.where(values < 0, -1.0, 1.0), np.sign(weights))
    rate, mass = sign * values, np.abs(weights)
    best, boldest = (np.where(usable, r, -np.inf).argmax(-1)[:, None] for r in (rate, np.abs(rate)))
    named, turned = _plans(members, keys, balance is not None)
    target = np.where(named >= 0, named, np.where(named == _BEST, best, boldest))
    gains = np.arange(keys) == target[..., None]  # (N, plans, G, K)
    sign, rate, mass = sign[:, None], rate[:, None], mass[:, None]
    top = np.vecdot(gains, rate)
    turned = turned & (top < 0)
    top = np.where(turned, -top, top)
    forced = turned * np.vecdot(gains, mass)

    slope = top[..., None] - rate
    supply = mass * ((slope > 1e-12) & ~gains & (gains & usable[:, None]).any(-1, keepdims=True))
    if balance is not None:
        within = channels[:, None] == (gains * channels[:, None]).sum(-1, keepdims=True)
        room = balance - np.vecdot(within, mass)
        supply = np.where(within, supply, _drawn(supply * ~within, np.ones(1), slope, room))
    flat = (count, len(named), members * keys)
    slope, left = np.maximum(slope, 1e-12).reshape(flat), need[:, None] - 2 * np.vecdot(forced, top)
    taken = _drawn(supply.reshape(flat), slope, slope, left)
    enough = np.vecdot(taken, slope) >= left - 1e-12
    distance = np.where(enough, 2 * (taken.sum(-1) + forced.sum(-1)), np.inf)

    plan = np.arange(count), distance.argmin(1)
    taken, gains = taken[plan].reshape(values.shape), gains[plan]
    moved = mass[:, 0] - taken + gains * taken.sum(-1, keepdims=True)
    return moved * np.where(gains & turned[plan][..., None], -sign[:, 0], sign[:, 0]), distance[plan]


_BEST, _BOLDEST = -1, -2


@cache
def _plans(members: int, keys: int, every: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each plan and member, the key that gains, and whether its sign may turn.

    All give to their best key; or one names a key; or all give to the key that would be best if turned."""
    named = np.full((members * keys, members), _BEST)
    named[np.arange(len(named)), np.arange(len(named)) // keys] = np.arange(len(named)) % keys
    plans: list[tuple[np.ndarray, np.ndarray | bool]] = [
        (np.full((1, members), _BEST), False),
        (named, named >= 0),
        (np.full((1, members), _BOLDEST), True),
    ]
    if every:  # the best key's channel may be full
        plans.append((named, False))
    return np.vstack([p for p, _ in plans]), np.vstack([np.broadcast_to(t, p.shape) for p, t in plans])


def _drawn(supply: np.ndarray, worth: np.ndarray, preference: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How much is taken of each supply, the most preferred first, until their worth makes up `wanted`."""
    width = supply.shape[-1]
    order = (-preference).argsort(-1, kind="stable") + np.arange(0, supply.size, width).reshape(
        *supply.shape[:-1], 1
    )
    offered = (supply * worth).ravel()[order]
    taken = np.empty(supply.size)
    taken[order] = np.minimum(np.maximum(wanted[..., None] - offered.cumsum(-1) + offered, 0), offered)
    return taken.reshape(supply.shape) / worth
