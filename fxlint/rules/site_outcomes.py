"""The first graph of the function at a compile site, on each target release."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fxlint.dynamo.prediction import Outcome
from fxlint.dynamo.predictor import Predictor
from fxlint.dynamo.target import Target, find_class, find_target
from fxlint.findings import Related, SiteOutcome
from fxlint.names.resolve import Resolver
from fxlint.sites.site import CompileSite


def site_outcomes(
    site: CompileSite, predictor: Predictor, releases: Sequence[str]
) -> tuple[SiteOutcome, ...]:
    """The likeliest first, merged where releases agree; none if the function is not found.

    Raises Unreadable.
    """
    target = site_target(site, predictor.resolver)
    if target is None:
        return ()
    predictions = predictor.predict(target, releases, dynamic=bool(site.dynamic))
    # Releases are merged only at equal rank, so that each keeps its own order of likelihood.
    merged: dict[tuple[int, SiteOutcome], list[str]] = {}
    for release in releases:
        for rank, outcome in enumerate(predictions[release].outcomes):
            merged.setdefault((rank, _plain(outcome)), []).append(release)
    ranked = sorted(merged, key=lambda key: key[0])
    return tuple(replace(key[1], torch=tuple(merged[key])) for key in ranked)


def site_target(site: CompileSite, resolver: Resolver) -> Target | None:
    """The site's function, with all that the site shows of it. Raises Unreadable."""
    if site.subject is None:
        return None
    module = resolver.loader.file(site.subject.path)
    target = find_target(resolver, module, site.subject.name)
    if target is None:
        return None
    if site.owner:
        cls = find_class(resolver, resolver.loader.file(site.owner.path), site.owner.name)
        target = replace(target, owner=cls or target.owner)
    return replace(
        target,
        outer_decorators=site.outer_decorators,
        tensors=frozenset(site.tensor_arguments),
        circumstances=site.circumstances,
    )


def _plain(outcome: Outcome) -> SiteOutcome:
    guess, ended = outcome.guess or outcome.doubt, outcome.graph_break
    graph_break = Related(ended.node.span, ended.message, underline=False) if ended else None
    return SiteOutcome((), outcome.when, outcome.inputs, str(guess) if guess else None, graph_break)
