"""Time the SFS likelihood and its gradient on each case, beside momi2, moments and dadi.

Times are CPU seconds on one core. The peers are installed from PyPI on first use. One that is not
run, or is not on PyPI, takes its time from cases/peers.tsv, scaled to this machine.
"""

import argparse
import sys
from pathlib import Path

from bench import _peers
from bench._cases import CASES, read_targets
from bench._report import CACHE, duration, print_table

TARGETS = read_targets()
YARDSTICK = "ooa3_mig_n20"  # moments' time on this case compares two machines
TIMED = [name for name, case in CASES.items() if name in TARGETS or case.has_migration]

MAX_FIRST_GRADIENT_S = 0.3  # this and the next bind the cases without migration
MAX_SLOWDOWN = 5
MAX_GRADIENT_COST = 4
MAX_PEAK_BYTES = 500e6
MAX_LOGLIK_ERROR = 0.01


def value_target(case):
    """With migration, the speed-up of the value alone over the faster of moments and dadi."""
    return 2 if "strong" in case.name else 20


def peer_applies(peer, case):
    return peer == "moments" or case.has_migration == (peer == "dadi")


def time_peers(args):
    """{(case name, peer): result}"""
    results = {}
    for peer in args.peers:
        if python := _peers.install(peer, args.cache, args.momi2_python):
            for name in dict.fromkeys([*args.cases, *([YARDSTICK] if peer == "moments" else [])]):
                if peer_applies(peer, CASES[name]):
                    results[name, peer] = _peers.measure(
                        peer,
                        python,
                        CASES[name],
                        cache=args.cache,
                        limit=args.peer_limit,
                        reuse=args.reuse_peers,
                    )
    return results


def error_cells(result):
    errors = result["errors"]
    return [f"{errors['total_variation']:.0e}", f"{errors['worst_relative']:.0e}"]


def time_cells(result, *keys):
    return [duration(result[key]) if key in result else "" for key in keys]


def print_peers(peers, reused):
    rows = []
    for (name, peer), result in sorted(peers.items(), key=lambda item: TIMED.index(item[0][0])):
        errors = error_cells(result) if "errors" in result else ["", ""]
        label = f"{peer} {result.get('version', '')}"
        times = time_cells(result, "value_s", "gradient_s")
        rows.append([name, label, *times, *errors, result["note"]])
    print_table(
        "Peers" + (", from an earlier run where there was one" if reused else ""),
        ["case", "peer", "value", "with gradient", "total variation", "worst entry", "note"],
        rows,
    )


def own_row(case, own):
    """driftfit's figures, and the names of the bars that they miss."""
    bars = {"accuracy": own["errors"]["within_bars"], "memory": own["peak_bytes"] < MAX_PEAK_BYTES}
    row = [case.name, *time_cells(own, "value_s", "gradient_s", "first_gradient_s")]
    row += [*error_cells(own), f"{own['peak_bytes'] / 1e6:.0f} MB"]
    if "gradient_s" in own:
        row += [f"{own['loglik_error']:.0e}", own["widened"], f"{own['slowdown']:.1f}x"]
        bars["log-likelihood"] = own["loglik_error"] < MAX_LOGLIK_ERROR
        bars["gradient's cost"] = own["gradient_s"] <= MAX_GRADIENT_COST * own["value_s"]
    if not case.has_migration:
        bars["set-up"] = own["first_gradient_s"] < MAX_FIRST_GRADIENT_S
        bars["slowdown"] = own["slowdown"] <= MAX_SLOWDOWN
    return row, [name for name, met in bars.items() if not met]


def speed_up_rows(case, own, peers, machine_scale):
    """Yield what is compared, the peer, its time, the speed-up and the target."""
    if listed := TARGETS.get(case.name):
        peer = listed["gradient_peer"]
        seconds = peers.get((case.name, peer), {}).get("gradient_s")
        if seconds is None:
            peer, seconds = f"{peer} (listed)", float(listed["gradient_s"]) * machine_scale
        yield "with gradient", peer, seconds, seconds / own["gradient_s"], int(listed["target"])
    results = {peer: peers.get((case.name, peer), {}) for peer in ("moments", "dadi")}
    timed = [(result["value_s"], peer) for peer, result in results.items() if "value_s" in result]
    if case.has_migration and timed:
        seconds, peer = min(timed)
        yield "value", peer, seconds, seconds / own["value_s"], value_target(case)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="parts of case names; default: all cases")
    names = ["momi2", "moments", "dadi"]
    add("--peers", nargs="*", choices=names, default=names, help="default: all; none if empty")
    add("--peer-limit", type=float, default=150, help="CPU seconds for a peer on a case")
    add("--reuse-peers", action="store_true", help="take the peers' times from their last run")
    add("--peers-only", action="store_true", help="do not time driftfit")
    add("--momi2-python", help="a Python 3.10 for momi2; default: search the PATH and pyenv")
    add("--cache", type=Path, default=CACHE, help="where the peers' environments are kept")
    args = parser.parse_args()
    args.cases = [name for name in TIMED if any(part in name for part in args.cases or [""])]
    if not args.cases:
        parser.error(f"no such case; choose from {', '.join(TIMED)}")
    return args


def main():
    args = parse_arguments()
    peers = time_peers(args)
    if peers:
        print_peers(peers, args.reuse_peers)
    machine_scale = 1.0
    if seconds := peers.get((YARDSTICK, "moments"), {}).get("value_s"):
        machine_scale = seconds / float(TARGETS[YARDSTICK]["value_s"])
        print(f"\nListed times are scaled by {machine_scale:.2f}, as moments' is on {YARDSTICK}.")
    else:
        print("\nListed times are not scaled to this machine, because moments was not timed.")
    if args.peers_only:
        return False

    rows, speed_ups, misses, isa = [], [], [], ""
    for case in map(CASES.get, args.cases):
        own = _peers.run_worker(sys.executable, "bench._time_driftfit", case.name)
        if "note" in own:
            misses.append(f"{case.name}: {own['note']}")
            continue
        isa = own["isa"]
        row, missed = own_row(case, own)
        rows.append(row)
        for what, peer, seconds, ratio, target in speed_up_rows(case, own, peers, machine_scale):
            speed_ups.append([case.name, what, peer, duration(seconds), f"{ratio:.0f}x", target])
            missed += [f"speed-up ({what})"] if ratio < target else []
        misses += [f"{case.name}: {', '.join(missed)}"] if missed else []

    header = ["case", "value", "with gradient", "to first gradient", "total variation"]
    header += ["worst entry", "peak memory", "loglik error", "widened", "10x off"]
    print_table(f"driftfit ({isa})", header, rows)
    print_table("Speed-ups", ["case", "of", "over", "its time", "speed-up", "target"], speed_ups)
    print("", *(f"MISSED {miss}" for miss in misses), sep="\n")
    return bool(misses)
