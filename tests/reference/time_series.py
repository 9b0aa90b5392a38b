"""The time-series likelihood three slow ways: the paper's dense chain, collocation and Kimura.

Samples are (generations ago, n, derived), oldest first.
"""

import itertools

import mpmath
import numpy as np
from scipy import integrate, interpolate, linalg, special, stats


def paper_rates(z, gamma, h):
    """Eqs. 10 and 11 of Malaspinas et al. (2012), as printed."""
    below, x, above = z[:-2], z[1:-1], z[2:]

    def numerator(other):
        bracket = -1 - x**2 * gamma + h * (2 * x - 1) * (x - other) * gamma + x * other * gamma
        return (x - 1) * x * bracket

    birth = numerator(below) / ((x - above) * (below - above))
    death = -numerator(above) / ((x - below) * (below - above))
    return np.pad(birth, 1), np.pad(death, 1)


def dense(birth, death):
    return np.diag(birth[:-1], 1) + np.diag(death[1:], -1) - np.diag(birth + death)


def paper_loglik(samples, z, *, Ne, s, h, age, conditioned=True):
    """The paper's method: one Pade exponential for each interval, on the grid `z`."""
    generator = dense(*paper_rates(z, 2 * Ne * s, h))
    joint = np.eye(len(z))[np.argmin(abs(z - 0.5 / Ne))]
    prior, now = joint, age
    for time, n, derived in samples:
        if time <= age:
            step = linalg.expm(generator * (now - time) / (2 * Ne))
            joint = joint @ step * stats.binom.pmf(derived, n, z)
            prior, now = prior @ step, time
    return np.log(joint[1:-1].sum() / prior[1:-1].sum() if conditioned else joint.sum())


def mpmath_expm(birth, death, t):
    with mpmath.workdps(40):
        generator = mpmath.matrix(dense(birth, death).tolist())
        for i in range(len(birth)):
            generator[i, i] = -mpmath.mpf(birth[i]) - death[i]
        return np.array(mpmath.expm(generator * t).tolist(), dtype=float)


def mpmath_row(birth, death, t, row):
    """One row of exp(Q t) by uniformisation, which has no cancellation and suits a large Q."""
    with mpmath.workdps(30):
        fastest = mpmath.mpf((birth + death).max() * 1.001)
        up, down = (np.array([mpmath.mpf(r) / fastest for r in each]) for each in (birth, death))
        stay, mean = 1 - up - down, fastest * t
        state = np.array([mpmath.mpf(int(i == row)) for i in range(len(birth))])
        total, weight = 0 * state, mpmath.exp(-mean)
        for jumps in range(1, int(mean + 8 * mpmath.sqrt(mean)) + 20):
            total += state * weight
            state = state * stay + np.roll(state * up, 1) + np.roll(state * down, -1)
            weight *= mean / jumps
        return total.astype(float)


def diffusion_loglik(samples, *, size, s, h, start="uniform", breaks=(), degree=70):
    """The unconditioned likelihood, by Chebyshev collocation of the backward equation.

    `size` and `s` are functions of generations ago, which may jump at the times in `breaks`.
    """
    x = (1 - np.cos(np.pi * np.arange(degree + 1) / degree)) / 2
    basis = interpolate.BarycentricInterpolator(x, np.eye(degree + 1))
    drift = (x * (1 - x))[:, None] * basis.derivative(x, 2) / 4
    selection = (x * (1 - x) * (x + h * (1 - 2 * x)))[:, None] * basis.derivative(x, 1)

    def generator(time):
        return drift / size(time) + s(time) * selection

    def carry(u, younger, older):
        first, last = generator(younger + 1e-9), generator(older - 1e-9)
        if (first == last).all():
            return linalg.expm(first * (older - younger)) @ u
        options = {"method": "LSODA", "rtol": 1e-8, "atol": 1e-12, "jac": lambda t, _: generator(t)}
        span = (younger + 1e-9, older - 1e-9)
        return integrate.solve_ivp(lambda t, v: generator(t) @ v, span, u, **options).y[:, -1]

    inner = [(time, 0, 0) for time in breaks if samples[-1][0] < time < samples[0][0]]
    events = sorted([*samples, *inner])
    u, log_scale = np.ones(degree + 1), 0.0
    for (time, n, derived), (older, *_) in itertools.pairwise([*events, events[-1]]):
        u = u * stats.binom.pmf(derived, n, x)
        log_scale += np.log(u.max())
        u = carry(u / u.max(), time, older) if older > time else u / u.max()
    nodes, weights = special.roots_sh_legendre(degree)
    return log_scale + np.log(
        weights @ basis(nodes) @ u if start == "uniform" else basis(start) @ u
    )


def kimura_loglik(samples, *, Ne, age):
    """The neutral likelihood of a new mutation that still segregates, from Kimura's density."""
    nodes, weights = special.roots_sh_legendre(200)
    i = np.arange(1, 150)[:, None]

    def density(start, generations):
        left, right = (special.eval_gegenbauer(i - 1, 1.5, 1 - 2 * x) for x in (start, nodes))
        decay = 4 * (2 * i + 1) / (i * (i + 1)) * np.exp(-i * (i + 1) * generations / (4 * Ne))
        return (start * (1 - start) * left * decay).T @ right * weights

    one_copy = np.array([0.5 / Ne])
    at, joint, now = one_copy, np.ones(1), age
    for time, n, derived in samples:
        joint = joint @ density(at, now - time) * stats.binom.pmf(derived, n, nodes)
        at, now = nodes, time
    return np.log(joint.sum() / density(one_copy, age - now).sum())
