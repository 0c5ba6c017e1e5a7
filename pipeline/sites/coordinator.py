"""The coordinator: gather the sites, run both stages, and hand the model out."""

import time
from collections.abc import Callable, Collection, Mapping

from lifecourse.assets.engine.federations import MODEL_FOLDER
from lifecourse.assets.engine.store import Store, remove_folder
from lifecourse.assets.errors import InputError
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import Stage
from lifecourse.models.behrt.rounds import RoundsResult, run_rounds
from lifecourse.models.delphi.job import FEWEST_TUNING_PEOPLE
from lifecourse.models.errors import ModelError
from lifecourse.sites.agreement import Agreement, own_version, stages_of
from lifecourse.sites.flower.hub import Hub
from lifecourse.sites.keys import KEYS_FOLDER, coordinator_tls, fingerprint, read_public_keys
from lifecourse.sites.ledger import Ledger, read_ledger
from lifecourse.sites.messages import Finish, Provenance, Received, pack
from lifecourse.sites.remote import STAGE_NAMES, RemoteSites
from lifecourse.sites.results import read_model, sole_use, write_model, write_table
from lifecourse.sites.roster import Roster
from lifecourse.sites.settings import CoordinatorSettings

CURVE_NAME = "curve.csv"


def coordinate(settings: CoordinatorSettings, say: Callable[[str], None]) -> None:
    folder, output = settings.file.parent / KEYS_FOLDER, settings.output
    tls, keys = coordinator_tls(folder), read_public_keys(folder)
    if len(keys) < settings.min_sites:
        raise InputError(
            f"{folder}: there are {len(keys)} sites' keys, and min_sites is {settings.min_sites}. Only a site with a "
            "key may join: put here the .pub file that `lifecourse keys site` makes at each."
        )
    with sole_use(output):
        ledger, finished = _ledger_to_go_on_from(settings), read_model(output)
        if not (ledger and finished and keys.keys() <= {*ledger.delivered}):
            with Hub(settings.listen, tls, keys, say) as hub:
                for name, key in keys.items():
                    say(f"Site {name}: key {fingerprint(key)}")
                say(f"Listening on {hub.address}")
                roster = Roster(hub, settings.behrt, settings.wait_minutes * 60, say)
                if not (ledger and finished):
                    ledger = _gather(settings, roster, keys, ledger)
                    finished = _train(settings, roster, ledger)
                _deliver(settings, roster, ledger, keys, *finished)
    say(f"Model: {output / MODEL_FOLDER}")
    say(f"Curve: {output / CURVE_NAME}")


def _ledger_to_go_on_from(settings: CoordinatorSettings) -> Ledger | None:
    ledger, anew = read_ledger(settings.output), "choose another output to begin anew"
    if ledger is None:
        if (settings.output / MODEL_FOLDER).exists():
            raise InputError(f"{settings.output}: there is a model here already; {anew}.")
        return None
    if changed := [name for name, value in settings.behrt if value != getattr(ledger.agreement.terms, name)]:
        raise InputError(
            f"{settings.file}: the federation in {settings.output} began with another {' and '.join(changed)} under "
            f"[behrt]. Put that back, or {anew}."
        )
    if ledger.version != own_version():
        raise InputError(
            f"{settings.output}: this federation began under Lifecourse {ledger.version}, and this is {own_version()}. "
            f"Install that version again, or {anew}."
        )
    return ledger


def _gather(settings: CoordinatorSettings, roster: Roster, names: Collection[str], ledger: Ledger | None) -> Ledger:
    expected = sorted(name for name in names if ledger is None or name in ledger.sites)
    waiting_for = f"{', '.join(expected)}, for at most {settings.wait_minutes:g} minutes"
    if not roster.wait_until(lambda: roster.present.keys() >= {*expected}, waiting_for, roster.wait_seconds):
        roster.say(f"Not there: {', '.join(sorted({*expected} - roster.present.keys()))}. They may join later.")
    if ledger:
        return ledger

    def sizes() -> dict[Stage, tuple[int, ...]]:
        sites = roster.present.values()
        return {s: tuple(sorted(filter(None, (site.sizes[s] for site in sites)))) for s in stages_of(settings.behrt)}

    def are_enough() -> bool:
        return min(map(len, sizes().values())) >= settings.min_sites

    roster.wait_until(lambda: are_enough() or len(roster.present) == len(names), f"at least {settings.min_sites} sites")
    if not are_enough():
        raise InputError(
            f"{settings.file}: fewer than {settings.min_sites} sites have enough people with enough visits. "
            "Lower min_visits or pretraining_min_visits under [behrt], or add sites."
        )
    if len({site.cutoff for site in roster.present.values()}) > 1:
        cutoffs = ", ".join(f"{name} {site.cutoff}" for name, site in sorted(roster.present.items()))
        roster.say(f"Note: the sites' cut-offs differ ({cutoffs}), so the model knows records up to the latest.")
    agreement = Agreement(terms=settings.behrt, sizes=sizes())
    ledger = Ledger(version=own_version(), agreement=agreement, sites=dict(roster.present))
    ledger.save(settings.output)
    return ledger


def _train(settings: CoordinatorSettings, roster: Roster, ledger: Ledger) -> tuple[Finish, Weights]:
    agreement, work = ledger.agreement, Store(settings.output).work
    outcomes: dict[Stage, RoundsResult] = {}
    weights = None
    for stage in stages_of(agreement.terms):
        sites, name = RemoteSites(settings, roster, ledger, stage), STAGE_NAMES[stage]
        weights = initial_weights(sites.plan, len(agreement.groups), weights)
        roster.hub.max_weight_bytes = len(pack(Received(), weights))

        def report(text: str, name: str = name) -> None:
            roster.say(f"{name}: {text}")

        try:
            key = agreement.model_dump_json()
            outcome = outcomes[stage] = run_rounds(
                sites.plan, sites, weights, work / f"{name}.safetensors", key, report
            )
        except ModelError as error:
            raise InputError(f"{settings.file}: {error}") from None
        weights = outcome.weights
        is_chosen = (outcome.curve[outcome.best_round - 1].n_tuning or 0) >= FEWEST_TUNING_PEOPLE
        why = (
            "the best on the sites' tuning people" if is_chosen else "as the sites have too few tuning people to choose"
        )
        report(f"keeping round {outcome.best_round:,}, {why}")
        write_table(settings.output / CURVE_NAME, _curve(ledger, outcomes))

    finish = Finish(agreement=agreement, provenance=_provenance(ledger, outcomes))
    write_model(settings.output, finish, outcome.weights)
    remove_folder(work)
    return finish, outcome.weights


def _curve(ledger: Ledger, outcomes: Mapping[Stage, RoundsResult]) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    bytes_sent = 0
    for stage, outcome in outcomes.items():
        for made in outcome.curve:
            record = ledger.record(stage, made.round)
            bytes_sent += record.n_bytes
            rows.append(
                {
                    "stage": STAGE_NAMES[stage],
                    "round": made.round,
                    "sites": " ".join(record.sites),
                    "sites_missed": " ".join(record.missed),
                    "sites_away": " ".join(record.away),
                    "n_train": made.n_examples,
                    "train_loss": made.train_loss,
                    "n_tuning": made.n_tuning,
                    "tuning_loss": made.tuning_loss,
                    "tuning_score": made.tuning_score,
                    "is_best": made.round == outcome.best_round,
                    "bytes_sent": bytes_sent,
                }
            )
    return rows


def _provenance(ledger: Ledger, outcomes: Mapping[Stage, RoundsResult]) -> Provenance:
    kept = [ledger.record(stage, done + 1) for stage, outcome in outcomes.items() for done in range(outcome.best_round)]
    names = sorted({name for record in kept for name in record.sites})
    return Provenance(
        sites=tuple(names),
        cutoffs=tuple(ledger.sites[name].cutoff for name in names),
        is_simulated=any(ledger.sites[name].is_simulated for name in names),
        best_rounds={stage: outcome.best_round for stage, outcome in outcomes.items()},
    )


def _deliver(
    settings: CoordinatorSettings,
    roster: Roster,
    ledger: Ledger,
    names: Collection[str],
    finish: Finish,
    weights: Weights,
) -> None:
    task, deadline = pack(finish, weights), time.monotonic() + roster.wait_seconds
    while lacking := sorted({*names} - {*ledger.delivered}):
        seconds = deadline - time.monotonic()
        waiting_for = f"{', '.join(lacking)} to fetch the model"
        if seconds < 0 or not roster.wait_until(lambda: any(map(roster.present.get, lacking)), waiting_for, seconds):
            roster.say(f"The model has not reached {', '.join(lacking)}. Run this again when they are back.")
            return
        for name in roster.ask(lacking, task, Received):
            ledger.delivered.append(name)
            roster.present.pop(name, None)
        ledger.save(settings.output)
