"""A model in use: live traffic, inputs out of scope, parents, labels that stray, and features."""

from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

import manyhead
from benchmarks import measure, sets

_OUT_OF_SCOPE = "NO_NODES_DETECTED"
_SEEDS, _SPLITS = range(3), range(10)
_NOISE = 0.13
_STARS = "one", "two", "three", "four", "five"
_RESPELLINGS = (
    str.upper,
    lambda name: name.replace("_", " ").title(),
    "**{}**".format,
    "'{}'.".format,
)
_STRAYS = "Other", "N/A", "unclear", "I cannot classify this", "general_inquiry", "card_issue"
# banking77's labels by subject. The grouping is model-labelled, from the names alone.
GROUPS = {
    "getting a card": """activate_my_card card_about_to_expire card_arrival card_delivery_estimate
        card_linking disposable_card_limits get_disposable_virtual_card get_physical_card
        getting_spare_card getting_virtual_card order_physical_card visa_or_mastercard""",
    "using a card": """card_acceptance card_not_working contactless_not_working
        declined_card_payment virtual_card_not_working""",
    "security": """change_pin compromised_card lost_or_stolen_card lost_or_stolen_phone
        passcode_forgotten pin_blocked""",
    "payments": """Refund_not_showing_up card_payment_fee_charged card_payment_not_recognised
        direct_debit_payment_not_recognised extra_charge_on_statement pending_card_payment
        request_refund reverted_card_payment? transaction_charged_twice""",
    "cash": """atm_support card_swallowed cash_withdrawal_charge cash_withdrawal_not_recognised
        declined_cash_withdrawal pending_cash_withdrawal wrong_amount_of_cash_received""",
    "transfers": """balance_not_updated_after_bank_transfer beneficiary_not_allowed cancel_transfer
        declined_transfer failed_transfer pending_transfer receiving_money transfer_fee_charged
        transfer_into_account transfer_not_received_by_recipient transfer_timing""",
    "top-ups": """apple_pay_or_google_pay automatic_top_up
        balance_not_updated_after_cheque_or_cash_deposit pending_top_up
        supported_cards_and_currencies top_up_by_bank_transfer_charge top_up_by_card_charge
        top_up_by_cash_or_cheque top_up_failed top_up_limits top_up_reverted topping_up_by_card
        verify_top_up""",
    "exchange": """card_payment_wrong_exchange_rate exchange_charge exchange_rate exchange_via_app
        fiat_currency_support wrong_exchange_rate_for_cash_withdrawal""",
    "account": """age_limit country_support edit_personal_details terminate_account
        unable_to_verify_identity verify_my_identity verify_source_of_funds why_verify_identity""",
}
PARENTS = {label: group for group, labels in GROUPS.items() for label in labels.split()}


def second_month(scratch: Path) -> str:
    train, test = (sets.texts("banking77", split) for split in ("train", "test"))
    tables = _live(), _catch_all(), _parents(train, test), _by_label(train, test)
    return "\n\n".join([*tables, _strays(train, test)])


def features(scratch: Path) -> str:
    """Some of CEBaB's reviews are in two of its sets, so they have an aspect's label and stars."""

    def everything(name: str) -> dict[str, str]:
        parts = (sets.sampled("open", f"cebab_{name}", split) for split in ("train", "test"))
        return {text: label for part in parts for text, label in zip(*part, strict=True)}

    stars, rows = (
        {text: _STARS.index(label.split()[0]) + 1 for text, label in everything("stars").items()},
        [],
    )
    for aspect in "food", "service":
        labels = {text: label for text, label in everything(aspect).items() if text in stars}
        reviews = sets.Rows([{"text": t, "stars": stars[t]} for t in labels], [*labels.values()])
        splits = [reviews.sample(200, seed) for seed in _SPLITS]
        rows.append([f"CEBaB, {aspect}", "The stars", *_with_and_without(splits, "stars")])
    issues = []
    for split in "train", "test":
        header, *cells = sets.fields(sets.ROOT / f"wide/github_issues/{split}.tsv")
        records = [dict(zip(header[:-1], row, strict=False)) for row in cells]
        issues.append(sets.Rows(records, [row[-1] for row in cells]))
    rows.append(["github_issues", "The project", *_with_and_without([issues], "repo")])
    return measure.table(("Accuracy", "Feature", "Without", "With"), rows)


def _with_and_without(splits: list[Any], feature: str) -> list[float]:
    return [
        mean(
            measure.accuracy(test.labels, manyhead.train(train, features=used).predict(test.inputs))
            for train, test in splits
        )
        for used in ([], [feature])
    ]


def _queries() -> sets.Rows:
    _, *rows = sets.fields(sets.ROOT / "wide/hint3_curekart/test.tsv")
    return sets.Rows(*map(list, zip(*rows, strict=True)))


def _delivered(gold: list[Any], answers: list[Any]) -> tuple[float, float]:
    """Return the precision and the coverage."""
    right = [a == truth for a, truth in zip(answers, gold, strict=True) if a is not None]
    return 100 * sum(right) / max(len(right), 1), 100 * len(right) / len(gold)


def _live() -> str:
    model = manyhead.train(sets.wide("hint3_curekart", "train"), min_precision=0.8)
    queries, found = _queries(), {}
    for seed in _SPLITS:
        half, rest = queries.sample(len(queries.inputs) // 2, seed)
        calibrated = model.calibrate(half)
        for name, own in ("As trained", model), ("Calibrated on the other half", calibrated):
            found.setdefault(name, []).append(_delivered(rest.labels, own.predict(rest.inputs)))
    rows = [
        [name, *np.mean(own, axis=0).tolist(), sum(precision >= 80 for precision, _ in own)]
        for name, own in found.items()
    ]
    header = "hint3_curekart, `min_precision=0.8`", "Precision, %", "Coverage, %"
    return measure.table((*header, f"Splits of {len(_SPLITS)} that keep it"), rows)


def _catch_all() -> str:
    def scores(rows: sets.Rows, answers: list[Any]) -> list[float]:
        gold, caught = (np.array(some) == _OUT_OF_SCOPE for some in (rows.labels, answers))
        f1 = 200 * (gold & caught).sum() / (gold.sum() + caught.sum())
        return [f1, 100 * caught[~gold].mean(), measure.accuracy(rows.labels, answers)]

    train, queries = sets.wide("hint3_curekart", "train"), _queries()
    models = [manyhead.train(train, catch_all=_OUT_OF_SCOPE, seed=seed) for seed in _SEEDS]
    halves = [queries.sample(len(queries.inputs) // 2, seed) for seed in _SPLITS]
    found = {
        "Always the catch-all": [scores(queries, [_OUT_OF_SCOPE] * len(queries.inputs))],
        "With no rows of it": [scores(queries, model.predict(queries.inputs)) for model in models],
        "Calibrated on the other half": [
            scores(rest, models[0].calibrate(half).predict(rest.inputs)) for half, rest in halves
        ],
    }
    rows = [[name, *np.mean(own, axis=0).tolist()] for name, own in found.items()]
    header = "hint3_curekart, `catch_all`", "Its F1", "In scope but caught, %", "Accuracy"
    return measure.table(header, rows)


def _parents(train: sets.Rows, test: sets.Rows) -> str:
    alone, whole, stopped = [], [], []
    for seed in _SEEDS:
        rows, options = train.sample(1000, seed)[0], {"labels": [*PARENTS], "min_precision": 0.95}
        plain = manyhead.train(manyhead.Task(rows, **options), seed=seed)
        alone.append(_delivered(test.labels, plain.predict(test.inputs)))
        model = manyhead.train(manyhead.Task(rows, parents=PARENTS, **options), seed=seed)
        paths = [record["label"]["path"] or None for record in model.annotate(test.inputs)]
        gold = [
            [PARENTS[label], label][: len(path or ())]
            for label, path in zip(test.labels, paths, strict=True)
        ]
        whole.append(_delivered(gold, paths))
        stopped.append(_delivered(gold, [p if p and len(p) == 1 else None for p in paths]))
    found = {"Labels alone": alone, "With parents": whole, "Of those, a parent only": stopped}
    rows = [[name, *np.mean(own, axis=0).tolist()] for name, own in found.items()]
    header = "1,000 rows of banking77, `min_precision=0.95`", "Precision, %", "Coverage, %"
    return measure.table(header, rows)


def _by_label(train: sets.Rows, test: sets.Rows) -> str:
    rows, gold = [], np.array(test.labels)
    for name, per_label in ("Overall", False), ("`per_label`", True):
        model = manyhead.train(train, min_precision=0.95, per_label=per_label)
        answers = np.array(model.predict(test.inputs))
        each = [np.mean(gold[answers == label] == label) for label in {*answers} - {None}]
        short = [sum(precision < limit for precision in each) for limit in (0.95, 0.9)]
        rows.append([name, *_delivered(test.labels, answers.tolist()), len(each), *short])
    header = "banking77, `min_precision=0.95`", "Precision, %", "Coverage, %", "Labels answered"
    return measure.table((*header, "under 95%", "under 90%"), rows)


def _strays(train: sets.Rows, test: sets.Rows) -> str:
    """Half of the spoiled labels are respelled. The cleaned file lacks the rows of the others."""
    found: dict[str, list[float]] = {}
    for seed in _SEEDS:
        rng, clean = np.random.default_rng(seed), train.sample(2000, seed)[0]
        labels, spoiled = [*clean.labels], rng.permutation(2000)[: int(2000 * _NOISE)]
        for row in spoiled[::2]:
            labels[row] = _RESPELLINGS[rng.integers(len(_RESPELLINGS))](labels[row])
        for row in spoiled[1::2]:
            labels[row] = _STRAYS[rng.integers(len(_STRAYS))]
        noisy, cleaned = clean._replace(labels=labels), np.delete(np.arange(2000), spoiled[1::2])
        tasks = {
            "Without `labels`": manyhead.Task(noisy),
            "With `labels` and `strays=skip`": manyhead.Task(
                noisy, labels=[*PARENTS], strays="skip"
            ),
            "The cleaned file, with `labels`": manyhead.Task(
                clean.take(cleaned), labels=[*PARENTS]
            ),
        }
        for name, task in tasks.items():
            answers = manyhead.train(task, seed=seed).predict(test.inputs)
            found.setdefault(name, []).append(measure.accuracy(test.labels, answers))
    header = "2,000 rows of banking77, 13% respelled or stray", "Accuracy"
    return measure.table(header, [[name, mean(own)] for name, own in found.items()])
