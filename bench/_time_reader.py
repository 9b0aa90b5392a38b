"""Time one reader from VCF to spectrum: `python -m bench._time_reader READER VCF POPMAP SIZE`.

Prints JSON. Imports are not timed.
"""

import json
import re
import sys
from pathlib import Path

from bench._report import median_seconds

POPULATIONS = ["P0", "P1"]


def driftfit_reader(vcf, popmap, size):
    import driftfit

    driftfit.read_vcf(vcf, popmap, project=[size, size])  # loads the modules
    return lambda: driftfit.read_vcf(vcf, popmap, project=[size, size]).to_numpy()


def dadi_reader(vcf, popmap, size):
    import dadi

    return lambda: dadi.Spectrum.from_data_dict(
        dadi.Misc.make_data_dict_vcf(vcf, popmap), POPULATIONS, [size, size]
    )


def moments_reader(vcf, popmap, size):
    import moments

    sizes = dict.fromkeys(POPULATIONS, size)
    return lambda: moments.Spectrum.from_vcf(
        vcf, pop_file=popmap, pops=POPULATIONS, sample_sizes=sizes, use_AA=True
    )


def peak_bytes():
    """None but on Linux. getrusage would report the parent's peak if that is higher."""
    status = Path("/proc/self/status")
    return (
        1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) if status.exists() else None
    )


if __name__ == "__main__":
    name, vcf, popmap, size = sys.argv[1:]
    read = globals()[f"{name}_reader"](vcf, popmap, int(size))
    spectra = []
    seconds = median_seconds(lambda: spectra.append(read()))
    values = spectra[0].filled(0).ravel().tolist()
    print(json.dumps({"seconds": seconds, "values": values, "peak": peak_bytes()}))
