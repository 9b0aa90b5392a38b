"""The public names. `__init__.py` reads this list, and imports each name on first use."""

from driftfit.data import Spectrum as Spectrum
from driftfit.data import read_data as read_data
from driftfit.data import read_sfs as read_sfs
from driftfit.data import read_trees as read_trees
from driftfit.data import read_vcf as read_vcf
from driftfit.data import write_sfs as write_sfs
from driftfit.inference.checks.comparison import compare as compare
from driftfit.inference.checks.goodness import goodness_of_fit as goodness_of_fit
from driftfit.inference.fitting import fit as fit
from driftfit.inference.likelihood import Likelihood as Likelihood
from driftfit.inference.results.fit_result import FitResult as FitResult
from driftfit.inference.results.fit_result import load_fit as load_fit
from driftfit.inference.uncertainty.intervals import with_intervals as with_intervals
from driftfit.inference.uncertainty.profiles import surface as surface
from driftfit.inference.uncertainty.resampling import bootstrap as bootstrap
from driftfit.model.control import constrain as constrain
from driftfit.model.expected import Expectation as Expectation
from driftfit.model.expected import expected_sfs as expected_sfs
from driftfit.model.model import Model as Model
from driftfit.model.ready_made import ready_made as ready_made
from driftfit.model.simulation import Simulation as Simulation
from driftfit.model.simulation import simulate as simulate
from driftfit.plot.report import write_report as write_report

__version__: str
