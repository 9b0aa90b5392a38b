"""Opening data of any supported format."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from driftfit.arrays import Floats
from driftfit.data import filtering, survey
from driftfit.data.cells import Cells
from driftfit.data.detect import SOURCES, Format, detect
from driftfit.data.floors import Floor
from driftfit.data.formats import angsd, bare, fastsimcoal, fs, momi, native, npy, stairway, table
from driftfit.data.genotypes.build import build_spectrum
from driftfit.data.genotypes.eigenstrat import Eigenstrat
from driftfit.data.genotypes.joined import side_by_side
from driftfit.data.genotypes.sites import Source
from driftfit.data.genotypes.stream import CountStream
from driftfit.data.genotypes.trees import Trees
from driftfit.data.genotyping import mean_genotyping
from driftfit.data.options import ReadOptions, SiteOptions
from driftfit.data.overlap import overlapping, parts_of
from driftfit.data.popmap import PopmapLike, read_popmap
from driftfit.data.spectrum import Spectrum
from driftfit.data.text import naming
from driftfit.errors import InputError
from driftfit.files import PathLike
from driftfit.wording import listed

if TYPE_CHECKING:
    import tskit

Paths = PathLike | Iterable[PathLike]

_READERS = {
    Format.FS: fs.read,
    Format.TABLE: table.read,
    Format.MOMI: momi.read,
    Format.NATIVE: native.read,
    Format.STAIRWAY: stairway.read,
}


def read_data(paths: Paths, **options: Any) -> Spectrum:
    """The spectrum in a file of any supported format, or in several files of one genome.

    `options` are the fields of `driftfit.data.options.ReadOptions`.
    """
    settings = ReadOptions(**options)
    files = _detect_all(paths)
    if files[0][1] in SOURCES:
        return _from_genotypes(_sources(files, settings), settings)
    parts = [_one_of(path, _read_spectra(path, kind, settings), settings) for path, kind in files]
    if len(files) > 1 and files[0][1] is Format.FASTSIMCOAL:
        whole = _from_obs(dict(zip((path for path, _ in files), parts, strict=True)))
    else:
        whole = _add(parts)
    path, min_minor = files[0][0], settings.min_minor
    if min_minor is None:
        min_minor = None if files[0][1] is Format.NATIVE and _is_settled(path, parts[0]) else "auto"
    return _from_spectrum(path, whole, settings, min_minor)


def read_sfs(path: PathLike, populations: Sequence[str] | None = None, **options: Any) -> Spectrum:
    """Read a spectrum. `populations` names the axes if the file does not, else selects them."""
    return read_data(path, populations=populations, **options)


def read_vcf(paths: Paths, popmap: PopmapLike, **options: Any) -> Spectrum:
    """Build a spectrum from VCF or BCF files. See `read_data`."""
    return read_data(paths, popmap=popmap, **options)


def read_trees(trees: "Paths | tskit.TreeSequence", **options: Any) -> Spectrum:
    """Build a spectrum, with an axis for each population and sample time. See `read_data`."""
    if isinstance(trees, os.PathLike | Iterable):
        return read_data(trees, **options)
    settings = ReadOptions(**options)
    return _from_genotypes([Trees(trees)], settings)


def read_replicates(paths: Paths, **options: Any) -> list[Spectrum]:
    """Every spectrum in these files: one each, or one for each row or observation."""
    settings = ReadOptions(**options)
    return [
        _from_spectrum(path, spectrum, settings, settings.min_minor)
        for path, kind in map(detect, _as_list(paths))
        for spectrum in _read_spectra(path, kind, settings)
    ]


def is_genotype_file(path: PathLike) -> bool:
    """Whether `path` is for `stream_counts`, and so is neither a spectrum nor a plain table."""
    return detect(path)[1] in SOURCES


def stream_counts(
    paths: Paths,
    dates: PathLike,
    *,
    populations: Sequence[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> CountStream:
    """Allele counts at each SNP, for the samples of each population and date.

    `dates` is a popmap with a time for every sample; its population column is optional.
    `options` are the fields of `SiteOptions`. Unless they polarise, ALT is counted.
    """
    if not (options.get("ancestral_fasta") or options.get("outgroup")):
        options.setdefault("polarize", "none")
    settings = SiteOptions(popmap=read_popmap(dates, dated=True), **options)
    sources = _sources(_detect_all(paths), settings)
    return CountStream(sources, settings, populations=populations, progress=progress)


def _as_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _detect_all(paths: Paths) -> list[tuple[PathLike, Format]]:
    files = [detect(path) for path in _as_list(paths)]
    if not files:
        raise InputError("no data file is given")
    if len({os.path.realpath(path) for path, _ in files}) < len(files):
        raise InputError(f"a file is given twice: {listed(path for path, _ in files)}")
    if len({Format.VCF if kind is Format.BCF else kind for _, kind in files}) > 1:
        kinds = listed(f"{path} ({kind.value})" for path, kind in files)
        hint = "; a popmap goes with --popmap" * any(kind is Format.TABLE for _, kind in files)
        raise InputError(f"the files must all be of one format: {kinds}{hint}")
    return files


def _sources(files: list[tuple[PathLike, Format]], options: SiteOptions) -> Sequence[Source]:
    if files[0][1] not in SOURCES:
        raise InputError(f"{files[0][0]}: is not VCF, BCF, PLINK, EIGENSTRAT or sync")
    sources = [SOURCES[kind](path) for path, kind in files]
    for source in sources if options.no_hashcheck else ():
        if not isinstance(source, Eigenstrat):
            raise InputError(f"{source.path}: is not a .geno, so --no-hashcheck does not apply")
        source.hashcheck = False
    return side_by_side(sources) if files[0][1] in (Format.VCF, Format.BCF) else sources


def _read_spectra(path: PathLike, kind: Format, options: ReadOptions) -> list[Spectrum]:
    if kind in SOURCES:
        raise InputError(f"{path}: holds genotypes, not spectra")
    # A row of whole numbers looks like the header of an old .fs file.
    if kind is Format.FS and options.sizes:
        kind = Format.ANGSD
    with naming(path):
        if kind is Format.ANGSD:
            spectra = angsd.read(path, options)
        elif kind is Format.FASTSIMCOAL:
            spectra = fastsimcoal.read(path)
        else:
            spectra = [npy.read(path, options) if kind is Format.NPY else _READERS[kind](path)]
    sizes_unused = bool(options.sizes) and kind not in (Format.ANGSD, Format.NPY)
    if unused := options.site_flags_given() + ["--sizes"] * sizes_unused:
        raise InputError(f"{path}: is a spectrum, so these do not apply: {listed(unused)}")
    return spectra


def _one_of(path: PathLike, spectra: list[Spectrum], options: ReadOptions) -> Spectrum:
    if options.rows == "sum" or (options.rows is None and len(spectra) == 1):
        return _add(spectra)
    if options.rows is None or options.rows not in range(1, len(spectra) + 1):
        raise InputError(
            f"{path}: holds {len(spectra)} spectra: pass --rows sum if they are parts of the "
            f"genome, or --rows K, from 1 to {len(spectra)}, to take one"
        )
    return spectra[options.rows - 1]


def _from_obs(spectra: dict[PathLike, Spectrum]) -> Spectrum:
    """fastsimcoal's files of the same populations add up, and those of different ones overlap."""
    groups = fastsimcoal.by_populations([*spectra])
    if len(groups) == 1:
        return _add([*spectra.values()])
    named = {spectrum.named for spectrum in spectra.values()}
    if len(named) > 1:
        raise InputError(f"only some of these name their populations: {listed(spectra)}")
    parts = []
    for names, paths in groups.items():
        with naming(paths[0]):
            parts.append(_add([spectra[path] for path in paths]).replace(populations=names))
    if True in named:
        return overlapping(parts)
    order = sorted({name for names in groups for name in names}, key=lambda name: int(name[3:]))
    whole = overlapping(parts, order)
    unnamed = whole.replace(populations=None)  # unless a number is left out
    return unnamed if unnamed.populations == whole.populations else whole


def _add(parts: list[Spectrum]) -> Spectrum:
    """The sum of disjoint parts of a genome. A part with no blocks of its own becomes one."""
    if len(parts) == 1:
        return parts[0]
    from scipy.sparse import block_diag, csr_array

    for part in parts:
        part.require_joint("a sum over files")
    first = parts[0].fold() if any(part.folded for part in parts) else parts[0]
    parts = [first.conform(part) for part in parts]
    if len({(p.genotyping.sure_copies, np.shape(p.genotyping.depths)) for p in parts}) > 1:
        parts = [part.without_doubt() for part in parts]
    if len({part.genotyping.ascertained_in for part in parts}) > 1:
        raise InputError("the spectra were ascertained in different populations")
    snps = np.array([part.counts.sum() + 1e-9 for part in parts])
    if len({part.time_units for part in parts}) > 1:
        raise InputError("the spectra give their sample times in different units")
    cells = Cells.join([part.cells for part in parts])
    lengths = [part.sequence_length for part in parts if part.sequence_length]
    blocks = [csr_array(p.counts[None]) if p.blocks is None else p.blocks for p in parts]
    sites = np.array(lengths if len(lengths) == len(parts) else _relative_lengths(parts, blocks))
    return first.replace(
        configs=cells.derived,
        called=cells.called,
        counts=np.concatenate([part.counts for part in parts]),
        masked=Cells.join([part.masked for part in parts]),
        sequence_length=sum(lengths) if len(lengths) == len(parts) else None,
        blocks=csr_array(block_diag(blocks)),
        ledger=None,
        genotyping=mean_genotyping([part.genotyping for part in parts], snps),
        survey=survey.joined([p.surveyed() for p in parts], sites, [b.shape[0] for b in blocks]),
        findings={f.topic: f for part in parts for f in part.findings}.values(),
    )


def _relative_lengths(parts: list[Spectrum], blocks: list[Any]) -> Floats:
    """For parts of unknown length. Their blocks are taken to be equal, unless their SNPs differ."""
    from scipy.sparse import block_diag, csr_array

    rows = [block.shape[0] for block in blocks]
    cells = Cells.join([part.cells for part in parts])
    sites = survey.block_sites(cells, csr_array(block_diag(blocks)), np.ones(sum(rows)))
    return np.add.reduceat(sites, np.cumsum(rows) - rows) + 1e-9


def _is_settled(path: PathLike, spectrum: Spectrum) -> bool:
    """Whether a stored spectrum is to be taken as it is, with no search for a filter."""
    noted = any(finding.topic == filtering.TOPIC for finding in spectrum.findings)
    return (
        spectrum.ledger is not None or noted or spectrum.overlapping or native.version_of(path) < 2
    )


def _from_genotypes(sources: Sequence[Source], options: ReadOptions) -> Spectrum:
    spectrum, filters = build_spectrum(sources, options)
    return _finish(sources[0].path, spectrum, options, filters)


def _from_spectrum(
    path: PathLike, spectrum: Spectrum, options: ReadOptions, min_minor: str | int | None
) -> Spectrum:
    if spectrum.overlapping:
        return _from_parts(path, spectrum, options, min_minor)
    if min_minor is None:
        return _finish(path, _choose(path, spectrum, options), options, [])
    with naming(path):
        if not spectrum.named and options.populations:
            spectrum = spectrum.replace(populations=options.populations)
        filters = filtering.floors_of(spectrum, min_minor)
        chosen = _choose(path, filtering.with_survey(spectrum, filters), options)
        sizes = (dict(zip(s.populations, s.sizes, strict=True)) for s in (spectrum, chosen))
        filters = filtering.among(filters, *sizes)
    return _finish(path, filtering.noted(chosen, filters, min_minor), options, filters)


def _from_parts(
    path: PathLike, whole: Spectrum, options: ReadOptions, min_minor: str | int | None
) -> Spectrum:
    """Each part meets the options alone. A choice of populations keeps the parts within it."""
    names, sizes = options.populations, options.project
    if options.ascertained_in:
        whole.require_joint("--ascertained-in")
    if names and not whole.named:
        whole = whole.replace(populations=names)
    names = list(_chosen_names(path, whole, options) or whole.populations)
    for name in [*names, *(sizes if isinstance(sizes, Mapping) else ())]:
        whole.axis(name)
    if sizes is None or isinstance(sizes, str):  # no call is missing, so "auto" keeps all
        sizes = {}
    elif not isinstance(sizes, Mapping):
        if len(sizes) != len(names):
            raise InputError(f"give one sample size for each of {listed(names)}")
        sizes = dict(zip(names, sizes, strict=True))
    parts = []
    for part in (part for part in parts_of(whole) if set(part.populations) <= set(names)):
        axes = zip(part.populations, part.sizes, strict=True)
        target = [sizes.get(name, size) for name, size in axes] if sizes else None
        own = replace(options, populations=None, project=target, rename={})
        parts.append(_from_spectrum(path, part, own, min_minor))
    if lost := set(names).difference(*(part.populations for part in parts)):
        raise InputError(
            f"{path}: none of the overlapping spectra has {listed(sorted(lost))} without "
            "populations that are left out"
        )
    joined = overlapping(parts, names)
    joined = joined if whole.named else joined.replace(populations=None)
    return joined.rename(options.rename) if options.rename else joined


def _choose(path: PathLike, spectrum: Spectrum, options: ReadOptions) -> Spectrum:
    """Apply to a ready-made spectrum the options that genotypes meet as they are read."""
    if (length := options.sequence_length) is not None:
        total = float(spectrum.counts.sum())
        if length == "total" and (share := bare.snp_share(spectrum)) >= bare.MAX_SNP_SHARE:
            raise InputError(
                f"{path}: {'most' if share > 0.5 else 'too many'} of its {total:,.0f} sites are "
                f"SNPs ({share:.0%}), so it lacks the invariant sites, and their total is not the "
                "sequence length: give --sequence-length the number of sites surveyed"
            )
        usable = total if isinstance(length, str) else spectrum.usable_length(length)
        spectrum = spectrum.replace(sequence_length=usable)
    names = _chosen_names(path, spectrum, options)
    with naming(path):
        if names is None or tuple(names) == spectrum.populations:
            return spectrum
        return spectrum.subset(names) if spectrum.named else spectrum.replace(populations=names)


def _chosen_names(path: PathLike, spectrum: Spectrum, options: ReadOptions) -> Sequence[str] | None:
    if options.populations is not None or not isinstance(options.project, Mapping):
        return options.populations
    if not spectrum.named:
        raise InputError(f"{path}: does not name its axes: name them with --populations")
    return list(options.project)


def _finish(
    path: PathLike, spectrum: Spectrum, options: ReadOptions, filters: Sequence[Floor]
) -> Spectrum:
    """Fold, project, mask and rename, in that order."""
    if options.fold:
        spectrum = spectrum.fold()
    sizes = options.project
    if isinstance(sizes, str):
        sizes = spectrum.recommend_projection()[0]
    if isinstance(sizes, Mapping):
        for name in sizes.keys() - spectrum.demes:
            spectrum.axis(name)
        axes = zip(spectrum.populations, spectrum.demes, spectrum.sizes, strict=True)
        sizes = [sizes.get(name, sizes.get(deme, size)) for name, deme, size in axes]
    if sizes is not None:
        called = spectrum.cells.called
        spectrum = spectrum.project(sizes)
        called = called[np.all(called >= spectrum.sizes, axis=1)]
        filters = [floor.as_count(called, spectrum.populations) for floor in filters]
    with naming(path):
        spectrum = filtering.conditioned(spectrum, filters)
    for rule in options.mask:
        spectrum = spectrum.mask(rule)
    if options.ascertained_in:
        with naming(path):
            spectrum = spectrum.ascertained_in(options.ascertained_in)
    return spectrum.rename(options.rename) if options.rename else spectrum
