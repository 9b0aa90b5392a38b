"""A fit as users hold it."""

from driftfit.files import PathLike, write_text
from driftfit.inference.results.estimates import Estimates
from driftfit.inference.results.storage import read_fit, write_fit
from driftfit.inference.results.summary import summary
from driftfit.model.document import as_yaml


class FitResult(Estimates):
    """Estimates, in the model's own units, which can print and save themselves."""

    def write_graph(self, path: PathLike) -> None:
        """Write the fitted model as demes YAML. The same parameter file applies to it."""
        write_text(path, as_yaml(self.model.as_document(self.model_params)))

    def save(self, path: PathLike) -> None:
        """Write the fit, its model and its data to one file, which `load_fit` reads."""
        write_fit(self, path)

    def __str__(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return f"<FitResult loglik={self.loglik:.4f} converged={self.converged} {self.params}>"


def load_fit(path: PathLike) -> FitResult:
    """Read what `FitResult.save` or `driftfit fit --save` wrote."""
    return FitResult(**vars(read_fit(path)))
