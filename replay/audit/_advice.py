"""What a new policy would say that this store's does not. It is advice, and fails no check."""

from ...recorder.store import Store


def policy_advice(store: Store) -> list[str]:
    def is_unset(tier: str) -> bool:
        rules = store.policy.rules(tier)
        return rules.release == "all" and rules.lower_readers == "twin" and "release" not in rules.model_fields_set

    tiers = " and ".join(filter(is_unset, store.tiers.upper_half))
    advice = (
        f"Twins of {tiers} runs are released with nobody's approval, also those that keep a real value. "
        f'Advised: set release = "shape" under [tier.NAME] in {store.policy_place}.'
    )
    return [advice] if tiers else []
